# The last part of training for `default`'s detection heads, in which they read DETR too.
_BASE_: detector.yaml
INPUT: {MIN_SIZE_TRAIN: [448], MIN_SIZE_TEST: 448}
MODEL:
  DETR: {NAME: facebook/detr-resnet-50, TUNE: heads}
SOLVER: {MAX_ITER: 2500}
