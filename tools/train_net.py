#!/usr/bin/env python
"""Train and evaluate a scene graph model: train_net.py --config-file FILE [KEY VALUE ...]"""

import sys

from hier_sgg.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
