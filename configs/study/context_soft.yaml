# The flat model with soft context.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {CONTEXT: {KIND: soft}}
OUTPUT_DIR: output/study/context_soft
