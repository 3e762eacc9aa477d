"""`hier-sgg models`: the models that `--weights` takes by name."""

import argparse
import json

from hier_sgg.pretrained import NAMED_MODELS, model_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    if args.json:
        rows = {
            name: model._asdict() | {"path": str(model_path(name))}
            for name, model in NAMED_MODELS.items()
        }
        print(json.dumps(rows))
        return 0
    for name, model in NAMED_MODELS.items():
        print(f"{name:<9}{model.summary}\n{'':<9}Terms: {model.terms}")
    return 0
