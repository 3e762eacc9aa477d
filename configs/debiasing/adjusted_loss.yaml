# The logit-adjusted loss (Menon et al., 2021), at half strength.
_BASE_: plain.yaml
MODEL:
  ROI_RELATION_HEAD:
    LOSS: {LOGIT_ADJUSTMENT: 0.5}
OUTPUT_DIR: output/debiasing/adjusted_loss
