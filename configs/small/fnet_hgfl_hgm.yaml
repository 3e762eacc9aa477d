# F-Net with HGFL and HGM for a few hundred photos on a CPU. Give it DATASETS.TRAIN and TEST.
# The backbone is frozen, so it runs once for each photo and once for its mirror image.
INPUT:
  MIN_SIZE_TRAIN: [384]
  MIN_SIZE_TEST: 384
  MAX_SIZE_TRAIN: 640
  MAX_SIZE_TEST: 640
DATALOADER:
  NUM_WORKERS: 1
MODEL:
  BACKBONE: {NAME: build_timm_backbone, FROZEN: true}
  TIMM: {NAME: resnet18.a1_in1k, OUT_INDICES: [3]}
  HIERARCHY: {NUM_GROUPS: 8}
  ANCHOR_GENERATOR: # This and RPN are for TASK sgdet.
    SIZES: [[32, 64, 128, 224, 384]]
    OFFSET: 0.5
  RPN:
    IN_FEATURES: [stage3]
    CONV_DIMS: [64]
    IOU_THRESHOLDS: [0.3, 0.6]
    PRE_NMS_TOPK_TRAIN: 300
    PRE_NMS_TOPK_TEST: 600
    POST_NMS_TOPK_TRAIN: 48
    POST_NMS_TOPK_TEST: 100
  ROI_RELATION_HEAD:
    PARENT_FIRST: false
    HGFL: true
    FUSION: hgm
    TASK: predcls
    IN_FEATURES: [stage3]
    POOLER_RESOLUTION: 4
    POOLER_SAMPLING_RATIO: 2
    CHANNELS: 64
    DROPOUT: 0.3
    CUES: {LABELS: true, GEOMETRY: true, DROPOUT: 0.2}
    SAMPLER: {OBJECTS: 40, PAIRS: 256}
    ISGG: {FC_DIM: 128, DIM: 64}
    MSDN: {DIM: 64, GATES: 16}
    GRAPH_RCNN: {DIM: 64}
    MOTIFS: {FC_DIM: 64, DIM: 64}
SOLVER:
  OPTIMIZER: AdamW
  IMS_PER_BATCH: 8
  BASE_LR: 0.002
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  MAX_ITER: 1000
  CHECKPOINT_PERIOD: 250
OUTPUT_DIR: output/small
