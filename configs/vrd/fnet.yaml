# F-Net on VRD.
_BASE_: fnet_hgfl_hgm.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/vrd/fnet
