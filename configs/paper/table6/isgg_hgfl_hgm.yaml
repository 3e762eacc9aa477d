# Table 6, ISGG: + HGFL and HGM.
_BASE_: [../../bases/vg_h.yaml, ../../bases/isgg.yaml]
OUTPUT_DIR: output/paper/table6/isgg_hgfl_hgm
