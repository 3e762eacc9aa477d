# Table 4: HGFL_concat.
_BASE_: hgfl.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: concat}
OUTPUT_DIR: output/study/concat
