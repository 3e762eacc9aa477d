# Our form: the flat model predicts the parent, and then the predicate among its siblings.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {PARENT_FIRST: true}
OUTPUT_DIR: output/study/flickr/parent_first
