# Table 2, VG-MSDN: + HGFL_HGM.
_BASE_: ../../bases/vg_msdn.yaml
OUTPUT_DIR: output/paper/table2/vg_msdn_hgfl_hgm
