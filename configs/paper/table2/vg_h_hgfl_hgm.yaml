# Table 2, VG-H: + HGFL_HGM.
_BASE_: ../../bases/vg_h.yaml
OUTPUT_DIR: output/paper/table2/vg_h_hgfl_hgm
