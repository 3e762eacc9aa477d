# F-Net with HGFL and HGM on VG150. Scene-Graph-Benchmark has no F-Net, so the schedule is ours.
_BASE_: ../bases/vg150.yaml
SOLVER: {STEPS: [20000, 32000], MAX_ITER: 40000}
OUTPUT_DIR: output/vg150/fnet_hgfl_hgm
