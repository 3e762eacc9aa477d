# Table 6, ISGG: baseline.
_BASE_: [../../bases/vg_h.yaml, ../../bases/isgg.yaml]
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/paper/table6/isgg_baseline
