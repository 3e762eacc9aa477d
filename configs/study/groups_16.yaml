# Table 3: HGFL with 16 groups.
_BASE_: hgfl.yaml
MODEL:
  HIERARCHY: {NUM_GROUPS: 16}
OUTPUT_DIR: output/study/groups_16
