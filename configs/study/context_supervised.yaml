# The flat model with supervised context.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {CONTEXT: {KIND: supervised}}
OUTPUT_DIR: output/study/context_supervised
