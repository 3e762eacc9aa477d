# The lighter Motifs with HGFL and HGM on VG150.
_BASE_: motifs.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: true, FUSION: hgm}
OUTPUT_DIR: output/vg150/motifs_hgfl_hgm
