# How the relation head of `default` and `fast` is trained. tools/make_models.py gives the data.
_BASE_: ../fast.yaml
DATALOADER: {NUM_WORKERS: 0}
MODEL:
  BACKBONE: {CACHE_GIB: 10.0}
  ROI_RELATION_HEAD:
    TASK: predcls
    HGFL: true
    DROPOUT: 0.35
    CUES: {DROPOUT: 0.2}
SOLVER: {MAX_ITER: 3500, IMS_PER_BATCH: 10, LAYOUTS_PER_BATCH: 36, BASE_LR: 0.003}
