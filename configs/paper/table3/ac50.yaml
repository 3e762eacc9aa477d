# Table 3, AC(50).
_BASE_: ../table2/vg_h_hgfl.yaml
MODEL:
  HIERARCHY: {METHOD: word2vec, NUM_GROUPS: 50}
OUTPUT_DIR: output/paper/table3/ac50
