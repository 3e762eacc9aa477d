"""Train the bundled model, and write it into the package in half precision.

Usage: python tools/make_default_model.py DATA [KEY VALUE…]

DATA is a folder with the data sets that docs/default_model.md lists. No test set is read.
"""

import logging
import sys
from pathlib import Path

from hier_sgg import load_config, training
from hier_sgg.checkpoint.loading import load_model, read_info
from hier_sgg.checkpoint.model_file import DEFAULT_MODEL, save_model
from hier_sgg.errors import exit_on_bad_input

SPLITS = {
    "TRAIN": ["vrd_photos/train"],
    "VAL": ["vrd_photos/val"],
    # VRD's own annotations come twice, so that the other two sets do not outnumber them.
    "LAYOUTS": ["vrd/annotations_train.json"] * 2
    + ["vg_layouts/train.jsonl", "vcoco_layouts/train.jsonl"],
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    with exit_on_bad_input():
        cfg = load_config("default.yaml", sys.argv[2:])
        for split, names in SPLITS.items():
            cfg.DATASETS[split] = tuple(str(Path(sys.argv[1], name)) for name in names)
        training.train(cfg)
        info = read_info(cfg.OUTPUT_DIR)
        model = load_model(info.cfg).half()
        save_model(DEFAULT_MODEL, model, info.cfg, info.calibration, info.validation)
        print(f"Bundled model: {DEFAULT_MODEL}")
