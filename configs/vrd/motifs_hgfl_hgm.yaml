# The lighter Motifs with HGFL and HGM on VRD.
_BASE_: motifs.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: true, FUSION: hgm}
OUTPUT_DIR: output/vrd/motifs_hgfl_hgm
