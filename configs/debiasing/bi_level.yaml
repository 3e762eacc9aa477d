# BGNN's bi-level resampling (Li et al., 2021).
_BASE_: plain.yaml
DATALOADER: {SAMPLER_TRAIN: BiLevelSampler}
OUTPUT_DIR: output/debiasing/bi_level
