# The model `default`. tools/make_models.py trains it; docs/named_models.md has its card.
_BASE_: small/fast.yaml
INPUT: {RANDOM_FLIP: none}
MODEL:
  DETR:
    VIT_SIZE: 224
    COMPLETENESS: 0.3
    TRUST: [1.0, 8.0]
    NMS_THRESH: 0.3
  ROI_RELATION_HEAD:
    SAMPLER: {OBJECTS: 32, PAIRS: 64}
    LOSS: {VERB_WEIGHT: 0.3}
    VERB_RATE: 0.33
    LABEL_RATE: 0.3
    TEXT: {RIVALS: [vrd]}
TEST: {SURE_SCORES: [0.3, 0.35]}
OUTPUT_DIR: output/default
