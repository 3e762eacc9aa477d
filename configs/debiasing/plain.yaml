# No debiasing: a light model that reads names and boxes alone. Give it DATASETS.TRAIN.
_BASE_: ../bases/layout.yaml
MODEL:
  ROI_RELATION_HEAD:
    FRAMEWORK: Light
    CLASSIFIER: Linear
    POOLER_RESOLUTION: 1
    REGION_CONVS: 0
    SAMPLER: {PAIRS: 64}
SOLVER: {MAX_ITER: 600, BASE_LR: 0.01, CHECKPOINT_PERIOD: 600}
TEST: {PROTOCOLS: [vg150], NUM_PICTURES: 0}
OUTPUT_DIR: output/debiasing/plain
