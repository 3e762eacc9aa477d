# Table 6, Graph R-CNN: baseline.
_BASE_: [../../bases/vg_h.yaml, ../../bases/graph_rcnn.yaml]
MODEL:
  ROI_RELATION_HEAD: {HGFL: false, FUSION: none}
OUTPUT_DIR: output/paper/table6/graph_rcnn_baseline
