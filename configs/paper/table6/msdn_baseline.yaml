# Table 6, MSDN: baseline.
_BASE_: [../../bases/vg_h.yaml, ../../bases/msdn.yaml]
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/paper/table6/msdn_baseline
