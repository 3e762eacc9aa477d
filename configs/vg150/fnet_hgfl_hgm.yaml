# F-Net with HGFL and HGM on VG150.
_BASE_: ../bases/relations.yaml
MODEL:
  WEIGHTS: output/vg150/detector/model_final.safetensors
  HIERARCHY: {NUM_GROUPS: 8}
DATASETS: {TRAIN: [vg150_train], VAL: [vg150_val], TEST: [vg150_test]}
SOLVER: {STEPS: [20000, 32000], MAX_ITER: 40000}
TEST: {EVAL_PERIOD: 4000, PROTOCOLS: [vg150]}
OUTPUT_DIR: output/vg150/fnet_hgfl_hgm
