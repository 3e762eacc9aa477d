# Relations from boxes and classes alone. Give it DATASETS.TRAIN and TEST.
_BASE_: ../bases/layout.yaml
MODEL:
  ROI_RELATION_HEAD:
    CONTEXT: {KIND: rn}
OUTPUT_DIR: output/layout/best
