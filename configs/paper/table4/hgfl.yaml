# Table 4, HGFL.
_BASE_: ../../bases/vg_h.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: none}
OUTPUT_DIR: output/paper/table4/hgfl
