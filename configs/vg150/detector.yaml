# The detector for VG150. Train it first: the other configs here load it frozen.
# Its sampling and schedule are Scene-Graph-Benchmark's.
_BASE_: ../bases/detector.yaml
DATASETS: {TRAIN: [vg150_train], VAL: [vg150_val], TEST: [vg150_test]}
MODEL:
  RPN: {PRE_NMS_TOPK_TRAIN: 6000, PRE_NMS_TOPK_TEST: 6000}
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 256
    POSITIVE_FRACTION: 0.5
    IOU_THRESHOLDS: [0.3, 0.5]
    IOU_LABELS: [0, -1, 1]
    NMS_THRESH_TEST: 0.3
SOLVER:
  WARMUP_FACTOR: 0.1
  MAX_GRAD_NORM: 5.0
  WEIGHT_DECAY_BIAS: 0.0
  STEPS: [30000, 45000]
  MAX_ITER: 50000
TEST: {EVAL_PERIOD: 2000}
OUTPUT_DIR: output/vg150/detector
