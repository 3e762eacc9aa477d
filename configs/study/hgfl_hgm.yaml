# Table 2: + HGFL_HGM.
_BASE_: ../bases/layout.yaml
OUTPUT_DIR: output/study/hgfl_hgm
