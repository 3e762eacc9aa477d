# Ten epochs. The backbone rests for two, and the rate falls every two from the fourth.
_BASE_: vgg16_fnet.yaml
DATASETS: {TRAIN: [vg_msdn_train], TEST: [vg_msdn_test]}
MODEL:
  HIERARCHY: {METHOD: word2vec, NUM_GROUPS: 8}
SOLVER: {BACKBONE_START_ITER: 11500, STEPS: [23000, 34500, 46000], MAX_ITER: 57500}
