# Table 3: HGFL with word2vec groups.
_BASE_: hgfl.yaml
MODEL:
  HIERARCHY: {METHOD: word2vec}
OUTPUT_DIR: output/study/word2vec
