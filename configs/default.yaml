# The bundled model. tools/make_default_model.py gives it its data; docs/default_model.md has more.
_BASE_: small/fast.yaml
MODEL:
  DETR:
    EXTRA_CLASSES: # COCO's, where VRD has no name for them.
      [apple, backpack, banana, baseball bat, baseball glove, bird, book, broccoli, cake, carrot,
       cow, donut, fork, frisbee, hair drier, hot dog, knife, microwave, orange, parking meter,
       remote, sandwich, scissors, sheep, spoon, stop sign, teddy bear, tennis racket, toaster,
       toilet, toothbrush, wine glass, zebra]
DATASETS:
  ALIKE: # Few annotations name the extra classes, so each borrows those of one of VRD's.
    - [bag, backpack, teddy bear]
    - [ball, frisbee]
    - [bottle, fork, hair drier, knife, scissors, spoon, toothbrush]
    - [cup, wine glass]
    - [dog, bird]
    - [horse, cow, sheep, zebra]
    - [paper, book]
    - [phone, baseball bat, baseball glove, remote, tennis racket]
    - [pizza, apple, banana, broccoli, cake, carrot, donut, hot dog, orange, sandwich]
    - [pot, microwave, toaster]
    - [sink, toilet]
    - [traffic light, parking meter, stop sign]
SOLVER: {MAX_ITER: 2400, LAYOUTS_PER_BATCH: 32}
OUTPUT_DIR: output/default
