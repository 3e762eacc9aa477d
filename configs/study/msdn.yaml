# Table 6: MSDN, flat.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: MSDN}
OUTPUT_DIR: output/study/msdn
