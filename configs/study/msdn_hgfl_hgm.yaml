# Table 6: MSDN with HGFL and HGM.
_BASE_: hgfl_hgm.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: MSDN}
OUTPUT_DIR: output/study/msdn_hgfl_hgm
