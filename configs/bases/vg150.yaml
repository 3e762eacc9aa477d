# Scene-Graph-Benchmark's sampling, suppression, frequency bias and validation on VG150.
# docs/baselines.md says what still differs.
_BASE_: relations.yaml
DATASETS: {TRAIN: [vg150_train], VAL: [vg150_val], TEST: [vg150_test]}
MODEL:
  WEIGHTS: output/vg150/detector/model_final.safetensors
  HIERARCHY: {NUM_GROUPS: 8}
  RPN: {PRE_NMS_TOPK_TEST: 6000}
  ROI_HEADS: {NMS_THRESH_TEST: 0.3}
  ROI_RELATION_HEAD:
    CUES: {COUNT_OVERLAPPING_ONLY: true}
    SAMPLER:
      # Every object is kept, and one that matches nothing is background.
      OBJECTS: 1000
      OBJECT_POSITIVE_FRACTION: 1.0
      IOU_THRESHOLDS: [0.5, 0.5]
      PAIRS_PER_RELATION: 4
      FOREGROUND_PAIRS_ONLY: true
SOLVER:
  WARMUP_FACTOR: 0.1
  MAX_GRAD_NORM: 5.0
  WEIGHT_DECAY_NORM: 0.0001
  WEIGHT_DECAY_BIAS: 0.0
  WEIGHT_DECAY_FREQUENCY_BIAS: 0.0
  CHECKPOINT_PERIOD: 2000
TEST: {EVAL_PERIOD: 2000, BEST_METRIC: vg150/R@100, PROTOCOLS: [vg150]}
