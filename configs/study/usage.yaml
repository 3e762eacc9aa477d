# Table 3: HGFL with usage groups.
_BASE_: hgfl.yaml
MODEL:
  HIERARCHY: {METHOD: usage}
OUTPUT_DIR: output/study/usage
