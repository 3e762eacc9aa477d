# Neural Motifs with HGFL and HGM on VG150.
_BASE_: neural_motifs.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: true, FUSION: hgm}
OUTPUT_DIR: output/vg150/neural_motifs_hgfl_hgm
