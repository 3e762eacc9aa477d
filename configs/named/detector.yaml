# How the detection heads of `default` and `fast` are trained. tools/make_models.py gives the data.
_BASE_: ../fast.yaml
DATASETS: {VAL_FRACTION: 0.0}
DATALOADER: {NUM_WORKERS: 0}
MODEL:
  RELATION_ON: false
  KEEP_WORDS: false
  BACKBONE: {CACHE_GIB: 10.0}
SOLVER: {MAX_ITER: 3000, IMS_PER_BATCH: 8, BASE_LR: 0.0006, DETECTOR_LR_FACTOR: 1.0}
