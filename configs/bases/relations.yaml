# A relation head over a frozen detector, with every cue.
_BASE_: r50_fpn.yaml
MODEL:
  FROZEN_DETECTOR: true
  BACKBONE: {CACHE_GIB: 0.0} # An image's pyramid is 20 MB, too much to keep.
  ROI_RELATION_HEAD:
    PARENT_FIRST: false
    HGFL: true
    FUSION: hgm
    CHANNELS: 256
    CUES: {LABELS: true, GEOMETRY: true, FREQUENCY_BIAS: true}
    SAMPLER: {OBJECTS: 128, PAIRS: 1024, PAIR_POSITIVE_FRACTION: 0.25}
SOLVER: {IMS_PER_BATCH: 8, BASE_LR: 0.01, WARMUP_ITERS: 500}
