# The detector for VG150. Train it first: the other configs here load it frozen.
_BASE_: ../bases/detector.yaml
DATASETS: {TRAIN: [vg150_train], VAL: [vg150_val], TEST: [vg150_test]}
SOLVER: {STEPS: [30000, 45000], MAX_ITER: 50000}
TEST: {EVAL_PERIOD: 4000}
OUTPUT_DIR: output/vg150/detector
