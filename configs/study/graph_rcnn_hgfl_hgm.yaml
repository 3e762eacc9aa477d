# Table 6: GraphRCNN with HGFL and HGM.
_BASE_: hgfl_hgm.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: GraphRCNN}
OUTPUT_DIR: output/study/graph_rcnn_hgfl_hgm
