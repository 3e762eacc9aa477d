# The paper's model at full width, in PredCls on a few hundred photos. It sees pixels alone.
_BASE_: ../../bases/vgg16_fnet.yaml
INPUT: {MIN_SIZE_TRAIN: [480], MIN_SIZE_TEST: 480, RANDOM_FLIP: horizontal}
MODEL:
  HIERARCHY: {NUM_GROUPS: 8}
  ROI_RELATION_HEAD:
    TASK: predcls
    SELF_PAIRS: false
    LOSS: {CLASS_WEIGHT_POWER: 0.0}
SOLVER:
  OPTIMIZER: AdamW
  BASE_LR: 0.0002
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 40
  MAX_ITER: 450
TEST: {EVAL_PERIOD: 0, PROTOCOLS: [vg150]}
OUTPUT_DIR: output/study/pixels/hgfl_hgm
