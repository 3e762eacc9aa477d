# Table 3, MC(30), with the keyword rule in place of clustering by hand.
_BASE_: ../table2/vg_h_hgfl.yaml
OUTPUT_DIR: output/paper/table3/mc30
