# Neural Motifs on VG150, as Scene-Graph-Benchmark builds and trains it.
_BASE_: ../bases/vg150.yaml
MODEL:
  ROI_RELATION_HEAD:
    FRAMEWORK: NeuralMotifs
    HGFL: false
    FUSION: none
    CUES: {LABELS: false, GEOMETRY: false}
    POOLER_SAMPLING_RATIO: 2
    POOL_ALL_LEVELS: true
    REGION_CONVS: 1 # From the four levels to one map.
SOLVER:
  IMS_PER_BATCH: 12
  BASE_LR: 0.12 # That project multiplies its 0.01 by the batch size.
  STEPS: []
  PLATEAU: {PATIENCE: 2}
  MAX_ITER: 50000
OUTPUT_DIR: output/vg150/neural_motifs
