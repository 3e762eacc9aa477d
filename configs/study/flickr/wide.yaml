# Control: a flat model with as many parameters as hgfl_hgm.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {CHANNELS: 104}
OUTPUT_DIR: output/study/flickr/wide
