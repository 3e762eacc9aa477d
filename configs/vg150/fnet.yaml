# F-Net on VG150.
_BASE_: fnet_hgfl_hgm.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/vg150/fnet
