#!/usr/bin/env python
"""Train and evaluate a scene graph model: train_net.py --config-file FILE [KEY VALUE ...]"""

import sys
from collections.abc import Iterable
from typing import Any

from hier_sgg.cli.train import main
from hier_sgg.errors import exit_on_bad_input

with exit_on_bad_input():  # One line, if Detectron2 is missing or on Ctrl-C.
    import hier_sgg.training
    from hier_sgg.data import SceneGraphMapper, build_train_loader


class Trainer(hier_sgg.training.Trainer):
    """A `DefaultTrainer`: override any of its `build_…` methods here. See docs/detectron2.md."""

    @classmethod
    def build_train_loader(cls, cfg: Any) -> Iterable[Any]:
        return build_train_loader(cfg, mapper=SceneGraphMapper(cfg, is_train=True))


if __name__ == "__main__":
    sys.exit(main(Trainer))
