# Table 4: HGFL_MPS.
_BASE_: hgfl.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: attention}
OUTPUT_DIR: output/study/attention
