"""COCO's object classes, which most detectors find."""

_NAMES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,"
    "fire hydrant,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,"
    "elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
    "tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,"
    "orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,"
    "dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,"
    "toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
_UNUSED_IDS = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}

# By the indices from 0 to 79 that Detectron2 and YOLO use.
COCO_NAMES = tuple(_NAMES.split(","))
# By the ids from 1 to 90 that COCO's own files, DETR and torchvision use.
COCO_NAMES_BY_ID = dict(zip(sorted(set(range(1, 91)) - _UNUSED_IDS), COCO_NAMES, strict=True))
