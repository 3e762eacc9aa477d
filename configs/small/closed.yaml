# A detector and relations in the data's words alone, from a few hundred photos, on a CPU.
# The pretrained networks are frozen, so they run once for each photo and once for its mirror image.
INPUT:
  FORMAT: RGB
  MIN_SIZE_TRAIN: [448]
  MIN_SIZE_TEST: 448
  MAX_SIZE_TRAIN: 640
  MAX_SIZE_TEST: 640
DATALOADER: {NUM_WORKERS: 1}
MODEL:
  META_ARCHITECTURE: SceneGraphRCNN
  BACKBONE: {NAME: build_detr_backbone}
  DETR:
    ALIASES: # Common names of COCO's classes. Those that your data does not use do nothing.
      - [bag, handbag]
      - [ball, sports ball]
      - [bike, bicycle]
      - [hydrant, fire hydrant]
      - [monitor, tv]
      - [phone, cell phone]
      - [plant, potted plant]
      - [sofa, couch]
      - [table, dining table]
  ROI_RELATION_HEAD:
    FRAMEWORK: Light
    IN_FEATURES: [detr]
    POOLER_RESOLUTION: 2
    POOLER_SAMPLING_RATIO: 2
    REGION_CONVS: 0
    DROPOUT: 0.3
    CUES: {LABELS: true, GEOMETRY: true, DROPOUT: 0.2, UNKNOWN_RATE: 0.05}
    SAMPLER: {OBJECTS: 20, OBJECT_POSITIVE_FRACTION: 1.0, PAIRS: 256}
SOLVER:
  OPTIMIZER: AdamW
  IMS_PER_BATCH: 4
  BASE_LR: 0.003
  DETECTOR_LR_FACTOR: 0.15
  WEIGHT_DECAY: 0.05
  MAX_GRAD_NORM: 1.0
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  MAX_ITER: 2000
  TUNING_EPOCHS: 20.0
  CHECKPOINT_PERIOD: 500
TEST: {SURE_SCORES: [0.3, 0.1]}
OUTPUT_DIR: output/closed
