# The class-balanced loss (Cui et al., 2019).
_BASE_: plain.yaml
MODEL:
  ROI_RELATION_HEAD:
    LOSS: {CLASS_BALANCE: 0.999}
OUTPUT_DIR: output/debiasing/class_balanced
