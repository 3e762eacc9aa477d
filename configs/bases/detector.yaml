# Faster R-CNN alone, tuned from the model zoo's COCO weights.
_BASE_: r50_fpn.yaml
MODEL:
  RELATION_ON: false
  WEIGHTS: detectron2://COCO-Detection/faster_rcnn_R_50_FPN_3x/137849458/model_final_280758.pkl
SOLVER: {IMS_PER_BATCH: 8, BASE_LR: 0.008, WARMUP_ITERS: 500}
TEST: {BEST_METRIC: bbox/AP50, PROTOCOLS: [vg150]}
