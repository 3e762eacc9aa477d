# The flat model with rn context.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {CONTEXT: {KIND: rn}}
OUTPUT_DIR: output/study/context_rn
