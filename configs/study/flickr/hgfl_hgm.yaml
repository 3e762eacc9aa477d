# The paper's model, narrow, on a frozen ViT's map of Flickr's photos. It sees pixels alone.
# tools/make_flickr_h.py writes the data.
DATASETS:
  TRAIN: [datasets/flickr_h/train.jsonl]
  VAL: [datasets/flickr_h/val.jsonl]
  TEST: [datasets/flickr_h/test.jsonl]
DATALOADER: {NUM_WORKERS: 0}
INPUT: {FORMAT: RGB, MIN_SIZE_TRAIN: [0], MIN_SIZE_TEST: 0, RANDOM_FLIP: none}
MODEL:
  META_ARCHITECTURE: SceneGraphRCNN
  BACKBONE: {NAME: build_detr_backbone}
  DETR: {NAME: "", VIT_SIZE: 224}
  HIERARCHY: {METHOD: keyword, NUM_GROUPS: 30}
  ROI_RELATION_HEAD:
    TASK: predcls
    PARENT_FIRST: false
    HGFL: true
    FUSION: hgm
    IN_FEATURES: [vit]
    POOLER_RESOLUTION: 2
    CHANNELS: 64
    OBJECT_NORM: BN
    SAMPLER: {PAIRS: 64}
    LOSS: {BALANCE_BACKGROUND: true}
    FNET: {BOTTLENECK: false} # It would be 16 channels wide.
SOLVER:
  OPTIMIZER: AdamW
  IMS_PER_BATCH: 16
  BASE_LR: 0.002
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 40
  MAX_ITER: 900
TEST: {PROTOCOLS: [vg150], NUM_PICTURES: 0}
OUTPUT_DIR: output/study/flickr/hgfl_hgm
