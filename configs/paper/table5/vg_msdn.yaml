# Table 5, VG-MSDN: "Ours".
_BASE_: ../table2/vg_msdn_hgfl_hgm.yaml
OUTPUT_DIR: output/paper/table5/vg_msdn
