# Table 6, Graph R-CNN: + HGFL and HGM.
_BASE_: [../../bases/vg_h.yaml, ../../bases/graph_rcnn.yaml]
OUTPUT_DIR: output/paper/table6/graph_rcnn_hgfl_hgm
