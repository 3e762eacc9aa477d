# Table 2, VG-MSDN: baseline.
_BASE_: ../../bases/vg_msdn.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/paper/table2/vg_msdn_baseline
