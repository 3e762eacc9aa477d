# Repeat-factor sampling (Gupta et al., 2019), by predicate.
_BASE_: plain.yaml
DATALOADER: {SAMPLER_TRAIN: PredicateRepeatSampler}
OUTPUT_DIR: output/debiasing/repeat
