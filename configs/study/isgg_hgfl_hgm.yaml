# Table 6: ISGG with HGFL and HGM.
_BASE_: hgfl_hgm.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: ISGG}
OUTPUT_DIR: output/study/isgg_hgfl_hgm
