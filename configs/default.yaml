# The bundled model. tools/make_default_model.py gives it its data; docs/default_model.md has more.
_BASE_: small/fast.yaml
MODEL:
  DETR:
    EXTRA_CLASSES: # COCO's, where VRD has no name for them.
      [apple, backpack, banana, baseball bat, baseball glove, bird, book, broccoli, cake, carrot,
       cow, donut, fork, frisbee, hair drier, hot dog, knife, microwave, orange, parking meter,
       remote, sandwich, scissors, sheep, spoon, stop sign, teddy bear, tennis racket, toaster,
       toilet, toothbrush, wine glass, zebra]
  ROI_RELATION_HEAD:
    SAMPLER: {OBJECTS: 32, PAIRS: 64}
    LOGIT_ADJUSTMENT: 0.15
    TEXT: {RIVALS: [vrd]}
SOLVER: {MAX_ITER: 2000, IMS_PER_BATCH: 6, LAYOUTS_PER_BATCH: 36, BASE_LR: 0.004}
TEST: {PREDICATES: [vrd]}
OUTPUT_DIR: output/default
