# Table 2: + HGFL_HGM.
_BASE_: ../bases/layout.yaml
MODEL:
  ROI_RELATION_HEAD: {PARENT_FIRST: false, HGFL: true, FUSION: hgm}
OUTPUT_DIR: output/study/hgfl_hgm
