# Table 2, VG-DR-Net: + HGFL.
_BASE_: ../../bases/vg_drnet.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: none}
OUTPUT_DIR: output/paper/table2/vg_drnet_hgfl
