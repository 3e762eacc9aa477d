# The model `fast`: `default` without DETR.
_BASE_: default.yaml
INPUT: {MIN_SIZE_TRAIN: [0], MIN_SIZE_TEST: 224}
MODEL:
  DETR: {NAME: "", TUNE: vit_heads}
TEST: {SURE_SCORES: [0.3, 0.3]}
OUTPUT_DIR: output/fast
