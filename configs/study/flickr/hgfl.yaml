# Table 2: + HGFL.
_BASE_: hgfl_hgm.yaml
MODEL:
  ROI_RELATION_HEAD: {FUSION: none}
OUTPUT_DIR: output/study/flickr/hgfl
