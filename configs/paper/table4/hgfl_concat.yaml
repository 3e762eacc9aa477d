# Table 4, HGFL_concat.
_BASE_: ../../bases/vg_h.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: concat}
OUTPUT_DIR: output/paper/table4/hgfl_concat
