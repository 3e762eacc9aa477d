# The total direct effect of the objects' features, names and places (Tang et al., 2020).
_BASE_: plain.yaml
MODEL:
  ROI_RELATION_HEAD: {TDE: [appearance, cues]}
OUTPUT_DIR: output/debiasing/tde
