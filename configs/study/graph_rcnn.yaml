# Table 6: GraphRCNN, flat.
_BASE_: baseline.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: GraphRCNN}
OUTPUT_DIR: output/study/graph_rcnn
