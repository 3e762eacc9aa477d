# The frequency baseline on VRD. Only its object classifier, for SGCls, is trained.
_BASE_: fnet.yaml
MODEL:
  ROI_RELATION_HEAD:
    FRAMEWORK: Frequency
    REGION_CONVS: 0
    CUES: {LABELS: false, GEOMETRY: false, TRAIN_FREQUENCY_BIAS: false}
OUTPUT_DIR: output/vrd/frequency
