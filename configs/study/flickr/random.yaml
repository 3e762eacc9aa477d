# Control: HGFL and HGM with random groups of the same sizes, drawn anew for each seed.
_BASE_: hgfl_hgm.yaml
MODEL:
  HIERARCHY: {METHOD: random}
OUTPUT_DIR: output/study/flickr/random
