# A lighter Motifs on VG150, with a recipe of our own. The published one is neural_motifs.yaml.
_BASE_: ../bases/relations.yaml
DATASETS: {TRAIN: [vg150_train], VAL: [vg150_val], TEST: [vg150_test]}
MODEL:
  WEIGHTS: output/vg150/detector/model_final.safetensors
  HIERARCHY: {NUM_GROUPS: 8}
  ROI_RELATION_HEAD:
    FRAMEWORK: Motifs
    HGFL: false
    FUSION: none
    CUES: {LABELS: false, GEOMETRY: false}
SOLVER: {STEPS: [20000, 32000], MAX_ITER: 40000}
TEST: {EVAL_PERIOD: 4000, PROTOCOLS: [vg150]}
OUTPUT_DIR: output/vg150/motifs
