# Table 2, VG-DR-Net: + HGFL_HGM.
_BASE_: ../../bases/vg_drnet.yaml
OUTPUT_DIR: output/paper/table2/vg_drnet_hgfl_hgm
