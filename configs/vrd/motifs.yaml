# The lighter Motifs on VRD, which has no cue but the frequency bias.
_BASE_: fnet.yaml
MODEL:
  ROI_RELATION_HEAD: {FRAMEWORK: Motifs, CUES: {LABELS: false, GEOMETRY: false}}
OUTPUT_DIR: output/vrd/motifs
