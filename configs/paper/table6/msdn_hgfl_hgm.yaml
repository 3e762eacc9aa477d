# Table 6, MSDN: + HGFL and HGM.
_BASE_: [../../bases/vg_h.yaml, ../../bases/msdn.yaml]
OUTPUT_DIR: output/paper/table6/msdn_hgfl_hgm
