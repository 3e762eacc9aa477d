# Table 4, HGFL_HGM.
_BASE_: ../../bases/vg_h.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: hgm}
OUTPUT_DIR: output/paper/table4/hgfl_hgm
