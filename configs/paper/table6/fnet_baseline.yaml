# Table 6, F-Net: baseline.
_BASE_: ../../bases/vg_h.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/paper/table6/fnet_baseline
