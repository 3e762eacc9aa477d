# Table 2, VG-DR-Net: baseline.
_BASE_: ../../bases/vg_drnet.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/paper/table2/vg_drnet_baseline
