# Table 2, VG-MSDN: + HGFL.
_BASE_: ../../bases/vg_msdn.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: none}
OUTPUT_DIR: output/paper/table2/vg_msdn_hgfl
