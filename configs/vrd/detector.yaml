# The detector for VRD. Train it first: the other configs here load it frozen.
_BASE_: ../bases/detector.yaml
DATASETS: {TRAIN: [vrd_train], TEST: [vrd_test]}
SOLVER: {STEPS: [4000, 5500], MAX_ITER: 6000}
TEST: {EVAL_PERIOD: 500}
OUTPUT_DIR: output/vrd/detector
