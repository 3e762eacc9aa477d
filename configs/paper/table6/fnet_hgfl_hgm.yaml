# Table 6, F-Net: + HGFL and HGM.
_BASE_: ../../bases/vg_h.yaml
OUTPUT_DIR: output/paper/table6/fnet_hgfl_hgm
