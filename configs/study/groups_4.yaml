# Table 3: HGFL with 4 groups.
_BASE_: hgfl.yaml
MODEL:
  HIERARCHY: {NUM_GROUPS: 4}
OUTPUT_DIR: output/study/groups_4
