CUDNN_BENCHMARK: false
DATALOADER:
  ASPECT_RATIO_GROUPING: true
  FILTER_EMPTY_ANNOTATIONS: true
  NUM_WORKERS: 0
  REPEAT_THRESHOLD: 0.0
  SAMPLER_TRAIN: TrainingSampler
DATASETS:
  ALIKE: []
  LAYOUTS: []
  PRECOMPUTED_PROPOSAL_TOPK_TEST: 1000
  PRECOMPUTED_PROPOSAL_TOPK_TRAIN: 2000
  PROPOSAL_FILES_TEST: []
  PROPOSAL_FILES_TRAIN: []
  TEST: []
  TRAIN:
  - set.jsonl
  VAL: []
  VAL_FRACTION: 0.08
GLOBAL:
  HACK: 1.0
INPUT:
  CROP:
    ENABLED: false
    SIZE:
    - 0.9
    - 0.9
    TYPE: relative_range
  FORMAT: RGB
  MASK_FORMAT: polygon
  MAX_SIZE_TEST: 1333
  MAX_SIZE_TRAIN: 1333
  MIN_SIZE_TEST: 64
  MIN_SIZE_TRAIN:
  - 64
  MIN_SIZE_TRAIN_SAMPLING: choice
  RANDOM_FLIP: horizontal
MODEL:
  ANCHOR_GENERATOR:
    ANGLES:
    - - -90
      - 0
      - 90
    ASPECT_RATIOS:
    - - 0.5
      - 1.0
      - 2.0
    NAME: DefaultAnchorGenerator
    OFFSET: 0.0
    SIZES:
    - - 32
      - 64
      - 128
      - 256
      - 512
  BACKBONE:
    CACHE_GIB: 8.0
    FREEZE_AT: 2
    FROZEN: false
    NAME: build_layout_backbone
  DATA:
    OBJECTS:
    - cat
    - hat
    - mat
    OBJECT_COUNTS:
    - 6
    - 6
    - 6
    PARENTS:
    - 'on'
    - near
    PARENT_INDEX:
    - 1
    - 0
    - 0
    PREDICATES:
    - near
    - 'on'
    - sitting on
    PREDICATE_COUNTS:
    - 6
    - 3
    - 3
  DETR:
    ALIASES: []
    DETECTIONS: 48
    DROPOUT: 0.1
    EXTRA_CLASSES: []
    NAME: facebook/detr-resnet-50
    NMS_THRESH: 0.4
    TUNE: heads
    VIT: vit_small_patch14_dinov2.lvd142m
    VIT_SIZE: 336
  DEVICE: cpu
  FPN:
    FUSE_TYPE: sum
    IN_FEATURES: []
    NORM: ''
    OUT_CHANNELS: 256
  FROZEN_DETECTOR: false
  HIERARCHY:
    FILE: ''
    METHOD: keyword
    NUM_GROUPS: 0
    VECTORS: ''
  KEYPOINT_ON: false
  LAYOUT:
    CHANNELS: 2
    GRID: 6
  LOAD_PROPOSALS: false
  MASK_ON: false
  META_ARCHITECTURE: SceneGraphRCNN
  PANOPTIC_FPN:
    COMBINE:
      ENABLED: true
      INSTANCES_CONFIDENCE_THRESH: 0.5
      OVERLAP_THRESH: 0.5
      STUFF_AREA_LIMIT: 4096
    INSTANCE_LOSS_WEIGHT: 1.0
  PIXEL_MEAN:
  - 103.53
  - 116.28
  - 123.675
  PIXEL_STD:
  - 1.0
  - 1.0
  - 1.0
  PRECISION: float32
  PROPOSAL_GENERATOR:
    MIN_SIZE: 0
    NAME: RPN
  RELATION_ON: true
  RESNETS:
    DEFORM_MODULATED: false
    DEFORM_NUM_GROUPS: 1
    DEFORM_ON_PER_STAGE:
    - false
    - false
    - false
    - false
    DEPTH: 50
    NORM: FrozenBN
    NUM_GROUPS: 1
    OUT_FEATURES:
    - res4
    RES2_OUT_CHANNELS: 256
    RES5_DILATION: 1
    STEM_OUT_CHANNELS: 64
    STRIDE_IN_1X1: true
    WIDTH_PER_GROUP: 64
  RETINANET:
    BBOX_REG_LOSS_TYPE: smooth_l1
    BBOX_REG_WEIGHTS: &id002
    - 1.0
    - 1.0
    - 1.0
    - 1.0
    FOCAL_LOSS_ALPHA: 0.25
    FOCAL_LOSS_GAMMA: 2.0
    IN_FEATURES:
    - p3
    - p4
    - p5
    - p6
    - p7
    IOU_LABELS:
    - 0
    - -1
    - 1
    IOU_THRESHOLDS:
    - 0.4
    - 0.5
    NMS_THRESH_TEST: 0.5
    NORM: ''
    NUM_CLASSES: 80
    NUM_CONVS: 4
    PRIOR_PROB: 0.01
    SCORE_THRESH_TEST: 0.05
    SMOOTH_L1_LOSS_BETA: 0.1
    TOPK_CANDIDATES_TEST: 1000
  ROI_BOX_CASCADE_HEAD:
    BBOX_REG_WEIGHTS:
    - &id001
      - 10.0
      - 10.0
      - 5.0
      - 5.0
    - - 20.0
      - 20.0
      - 10.0
      - 10.0
    - - 30.0
      - 30.0
      - 15.0
      - 15.0
    IOUS:
    - 0.5
    - 0.6
    - 0.7
  ROI_BOX_HEAD:
    BBOX_REG_LOSS_TYPE: smooth_l1
    BBOX_REG_LOSS_WEIGHT: 1.0
    BBOX_REG_WEIGHTS: *id001
    CLS_AGNOSTIC_BBOX_REG: false
    CONV_DIM: 256
    FC_DIM: 1024
    NAME: ''
    NORM: ''
    NUM_CONV: 0
    NUM_FC: 0
    POOLER_RESOLUTION: 14
    POOLER_SAMPLING_RATIO: 0
    POOLER_TYPE: ROIAlignV2
    SMOOTH_L1_BETA: 0.0
    TRAIN_ON_PRED_BOXES: false
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 512
    IN_FEATURES:
    - res4
    IOU_LABELS:
    - 0
    - 1
    IOU_THRESHOLDS:
    - 0.5
    NAME: Res5ROIHeads
    NMS_THRESH_TEST: 0.5
    NUM_CLASSES: 3
    POSITIVE_FRACTION: 0.25
    PROPOSAL_APPEND_GT: true
    SCORE_THRESH_TEST: 0.05
  ROI_KEYPOINT_HEAD:
    CONV_DIMS:
    - 512
    - 512
    - 512
    - 512
    - 512
    - 512
    - 512
    - 512
    LOSS_WEIGHT: 1.0
    MIN_KEYPOINTS_PER_IMAGE: 1
    NAME: KRCNNConvDeconvUpsampleHead
    NORMALIZE_LOSS_BY_VISIBLE_KEYPOINTS: true
    NUM_KEYPOINTS: 17
    POOLER_RESOLUTION: 14
    POOLER_SAMPLING_RATIO: 0
    POOLER_TYPE: ROIAlignV2
  ROI_MASK_HEAD:
    CLS_AGNOSTIC_MASK: false
    CONV_DIM: 256
    NAME: MaskRCNNConvUpsampleHead
    NORM: ''
    NUM_CONV: 0
    POOLER_RESOLUTION: 14
    POOLER_SAMPLING_RATIO: 0
    POOLER_TYPE: ROIAlignV2
  ROI_RELATION_HEAD:
    CHANNELS: 4
    CONTEXT:
      CATEGORIES: 8
      CHANNELS: 64
      KIND: none
    CUES:
      CHANNELS: 4
      DROPOUT: 0.0
      FREQUENCY_BIAS: false
      GEOMETRY: true
      LABELS: true
      TRAIN_FREQUENCY_BIAS: true
      UNKNOWN_RATE: 0.0
    DROPOUT: 0.0
    FNET:
      BLOCKS: 1
      BOTTLENECK: true
      DUPLICATE_REMOVAL: false
      GEOMETRY: sinusoid
      OBJECT_ATTENTION: false
      SUBGRAPH_IOU: 0.5
    FRAMEWORK: ISGG
    FREQUENCY:
      OVERLAPPING_ONLY: true
    FUSION: none
    GRAPH_RCNN:
      ATTENTION: true
      DIM: 32
      PAIRS: 512
      PAIR_NMS_THRESH: 0.7
      STEPS: 2
    HGFL: false
    HGM_POOLING: max
    IN_FEATURES:
    - layout
    ISGG:
      DIM: 4
      DROPOUT: 0.0
      FC_DIM: 4
      STEPS: 2
    LIGHT:
      DIM: 64
      PAIRS: 512
    LOGIT_ADJUSTMENT: 0.0
    LOSS:
      BALANCE_BACKGROUND: false
      BOX_BETA: 1.0
      BOX_WEIGHT: 0.5
      CLASS_WEIGHT_POWER: 0.0
      COARSE_WEIGHT: 1.0
      FINE_WEIGHT: 1.0
    MOTIFS:
      DIM: 32
      EDGE_LAYERS: 1
      FC_DIM: 32
      OBJECT_LAYERS: 1
    MSDN:
      DIM: 32
      GATES: 8
      STEPS: 1
    NAME: RelationHead
    NORM: BN
    OBJECT_NMS_PER_CLASS: true
    OBJECT_NMS_THRESH: 0.5
    OBJECT_NORM: ''
    PARENT_FIRST: false
    POOLER_RESOLUTION: 2
    POOLER_SAMPLING_RATIO: 2
    REGION_CONVS: 0
    SAMPLER:
      APPEND_GT: true
      FOREGROUND_PAIRS_ONLY: false
      IOU_THRESHOLDS:
      - 0.4
      - 0.5
      OBJECTS: 256
      OBJECT_POSITIVE_FRACTION: 0.5
      PAIRS: 512
      PAIR_POSITIVE_FRACTION: 0.5
    SELF_PAIRS: false
    TASK: predcls
  RPN:
    BATCH_SIZE_PER_IMAGE: 256
    BBOX_REG_LOSS_TYPE: smooth_l1
    BBOX_REG_LOSS_WEIGHT: 1.0
    BBOX_REG_WEIGHTS: *id002
    BOUNDARY_THRESH: -1
    CONV_DIMS:
    - -1
    HEAD_NAME: StandardRPNHead
    IN_FEATURES:
    - res4
    IOU_LABELS:
    - 0
    - -1
    - 1
    IOU_THRESHOLDS:
    - 0.3
    - 0.7
    LOSS_WEIGHT: 1.0
    NMS_THRESH: 0.7
    NMS_THRESH_TEST: 0.0
    POSITIVE_FRACTION: 0.5
    POST_NMS_TOPK_TEST: 1000
    POST_NMS_TOPK_TRAIN: 2000
    PRE_NMS_TOPK_TEST: 6000
    PRE_NMS_TOPK_TRAIN: 12000
    SMOOTH_L1_BETA: 0.0
  SEM_SEG_HEAD:
    COMMON_STRIDE: 4
    CONVS_DIM: 128
    IGNORE_VALUE: 255
    IN_FEATURES:
    - p2
    - p3
    - p4
    - p5
    LOSS_WEIGHT: 1.0
    NAME: SemSegFPNHead
    NORM: GN
    NUM_CLASSES: 54
  TIMM:
    IMAGE_SIZE: 0
    NAME: vgg16.tv_in1k
    OUT_INDICES:
    - 4
    PRETRAINED: true
  WEIGHTS: ''
OUTPUT_DIR: relations
SEED: 0
SOLVER:
  AMP:
    ENABLED: false
  BACKBONE_LR_FACTOR: 1.0
  BACKBONE_START_ITER: 0
  BASE_LR: 0.05
  BIAS_LR_FACTOR: 1.0
  CHECKPOINT_PERIOD: 2
  CLIP_GRADIENTS:
    CLIP_TYPE: value
    CLIP_VALUE: 1.0
    ENABLED: false
    NORM_TYPE: 2.0
  DETECTOR_LR_FACTOR: 1.0
  GAMMA: 0.1
  IMS_PER_BATCH: 2
  LAYOUTS_PER_BATCH: 16
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_GRAD_NORM: 10.0
  MAX_ITER: 4
  MOMENTUM: 0.9
  NESTEROV: false
  OPTIMIZER: SGD
  REFERENCE_WORLD_SIZE: 0
  STEPS: []
  WARMUP_FACTOR: 0.001
  WARMUP_ITERS: 2
  WARMUP_METHOD: linear
  WEIGHT_DECAY: 0.05
  WEIGHT_DECAY_BIAS: null
  WEIGHT_DECAY_NORM: 0.0
TEST:
  AUG:
    ENABLED: false
    FLIP: true
    MAX_SIZE: 4000
    MIN_SIZES:
    - 400
    - 500
    - 600
    - 700
    - 800
    - 900
    - 1000
    - 1100
    - 1200
  BEST_METRIC: vg150/R@50
  DETECTIONS_PER_IMAGE: 100
  EARLY_STOP: true
  EVAL_PERIOD: 0
  EXPECTED_RESULTS: []
  GIVEN_RELATED: false
  KEYPOINT_OKS_SIGMAS: []
  NUM_PICTURES: 0
  PRECISE_BN:
    ENABLED: false
    NUM_ITER: 200
  PROTOCOLS:
  - vg150
  - vrd
  SURE_SCORES:
  - 0.0
  - 0.0
VERSION: 2
VIS_PERIOD: 0
