# Table 5, VG-DR-Net: "Ours".
_BASE_: ../table2/vg_drnet_hgfl_hgm.yaml
OUTPUT_DIR: output/paper/table5/vg_drnet
