# A detector and relations in any words, from a few hundred photos, on a CPU. It has the named
# models' parts, so it can start from MODEL.WEIGHTS default. Give it DATASETS.TRAIN and TEST.
_BASE_: closed.yaml
MODEL:
  ROI_RELATION_HEAD:
    CLASSIFIER: Text
    IN_FEATURES: [vit] # So given boxes need no detector.
    POOLER_RESOLUTION: 1
    DROPOUT: 0.2
    LIGHT: {DIM: 192}
    CUES: {DROPOUT: 0.1, UNKNOWN_RATE: 0.1}
    TEXT: {UNNAMED_RATE: 0.4, BLIND_RATE: 0.5}
OUTPUT_DIR: output/fast
