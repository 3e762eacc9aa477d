# F-Net with HGFL and HGM on VRD.
_BASE_: ../bases/relations.yaml
MODEL:
  WEIGHTS: output/vrd/detector/model_final.safetensors
  HIERARCHY: {NUM_GROUPS: 8}
DATASETS: {TRAIN: [vrd_train], TEST: [vrd_test]}
SOLVER: {STEPS: [3000, 4500], MAX_ITER: 5000}
TEST: {EVAL_PERIOD: 500, PROTOCOLS: [vg150, fnet, vrd]}
OUTPUT_DIR: output/vrd/fnet_hgfl_hgm
