# Our form: the parent first, and then the predicate among its siblings.
_BASE_: ../bases/layout.yaml
OUTPUT_DIR: output/study/parent_first
