# Relations from boxes and classes alone. Give it DATASETS.TRAIN and TEST.
_BASE_: ../bases/layout.yaml
MODEL:
  ROI_RELATION_HEAD:
    DROPOUT: 0.3
    CUES: {CHANNELS: 256, DROPOUT: 0.25}
SOLVER: {MAX_ITER: 4000, CHECKPOINT_PERIOD: 1000}
OUTPUT_DIR: output/layout/best
