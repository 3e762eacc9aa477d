# Ten epochs. The backbone rests for two, and the rate falls every two from the fourth.
_BASE_: vgg16_fnet.yaml
DATASETS: {TRAIN: [vg_h_train], TEST: [vg_h_test]}
MODEL:
  HIERARCHY: {METHOD: keyword, NUM_GROUPS: 30}
SOLVER: {BACKBONE_START_ITER: 16800, STEPS: [33600, 50400, 67200], MAX_ITER: 84000}
