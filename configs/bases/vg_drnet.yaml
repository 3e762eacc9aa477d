# Fifteen epochs. The backbone rests for three, and the rate falls every three from the sixth.
_BASE_: vgg16_fnet.yaml
DATASETS: {TRAIN: [vg_drnet_train], TEST: [vg_drnet_test]}
INPUT: {MIN_SIZE_TRAIN: [450, 500, 550, 600, 600, 650, 700, 750]}
MODEL:
  HIERARCHY: {METHOD: word2vec, NUM_GROUPS: 6}
  RPN: {IOU_THRESHOLDS: [0.3, 0.7]}
  ROI_RELATION_HEAD:
    POOLER_RESOLUTION: 5
    FNET: {OBJECT_ATTENTION: true, GEOMETRY: mlp, BOTTLENECK: false}
SOLVER: {BACKBONE_START_ITER: 25000, STEPS: [50000, 75000, 100000], MAX_ITER: 125000}
