# Table 2: the flat model.
_BASE_: hgfl.yaml
MODEL:
  ROI_RELATION_HEAD: {HGFL: false}
OUTPUT_DIR: output/study/flickr/baseline
