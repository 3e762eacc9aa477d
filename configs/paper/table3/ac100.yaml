# Table 3, AC(100).
_BASE_: ../table2/vg_h_hgfl.yaml
MODEL:
  HIERARCHY: {METHOD: word2vec, NUM_GROUPS: 100}
OUTPUT_DIR: output/paper/table3/ac100
