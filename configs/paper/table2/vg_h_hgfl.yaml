# Table 2, VG-H: + HGFL.
_BASE_: ../../bases/vg_h.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: none}
OUTPUT_DIR: output/paper/table2/vg_h_hgfl
