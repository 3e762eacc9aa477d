# The Transformer with HGFL and HGM on VG150.
_BASE_: transformer.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: true, FUSION: hgm}
OUTPUT_DIR: output/vg150/transformer_hgfl_hgm
