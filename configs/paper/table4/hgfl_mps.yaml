# Table 4, HGFL_MPS.
_BASE_: ../../bases/vg_h.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: attention}
OUTPUT_DIR: output/paper/table4/hgfl_mps
