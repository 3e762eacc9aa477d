# The flat model with kmeans context.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {CONTEXT: {KIND: kmeans}}
OUTPUT_DIR: output/study/context_kmeans
