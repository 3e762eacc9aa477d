# Scene-Graph-Benchmark's Transformer on VG150, as that project builds and trains it.
_BASE_: neural_motifs.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: Transformer}
SOLVER:
  IMS_PER_BATCH: 16
  BASE_LR: 0.016 # That project multiplies its 0.001 by the batch size.
  STEPS: [10000]
  PLATEAU: {PATIENCE: 0}
  MAX_ITER: 16000
OUTPUT_DIR: output/vg150/transformer
