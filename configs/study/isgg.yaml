# Table 6: ISGG, flat.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: ISGG}
OUTPUT_DIR: output/study/isgg
