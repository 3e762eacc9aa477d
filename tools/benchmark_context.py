"""ANNOTATIONS: time the layout F-Net with each kind of context, as an image's objects multiply."""

import sys
import timeit
from functools import partial

import numpy as np
import torch

from hier_sgg import SceneGraph, SceneGraphMapper, configure_from_data, load_config
from hier_sgg.engine import Trainer

COUNTS = (20, 50, 100, 300)


def milliseconds(function: partial, repeats: int) -> float:
    return 1000 * min(timeit.repeat(function, number=1, repeat=repeats))


torch.set_grad_enabled(False)
print("ms for the context / for the whole model\n\n| Context |", " | ".join(map(str, COUNTS)), "|")
for kind in ("none", "rn", "supervised", "kmeans", "soft"):
    settings = ["DATASETS.TRAIN", sys.argv[1], "MODEL.ROI_RELATION_HEAD.CONTEXT.KIND", kind]
    cfg = load_config("study/baseline.yaml", settings)
    train, _ = configure_from_data(cfg)
    model, rng, cells = Trainer.build_model(cfg).eval(), np.random.default_rng(0), []
    context = model.get_submodule("relation_head").context
    seen: list[tuple] = []
    if isinstance(context, torch.nn.Module):
        context.register_forward_pre_hook(lambda _, arguments, seen=seen: seen.append(arguments))
    for count in COUNTS:
        rows = rng.integers(len(train.labels()), size=count)  # Real objects, of many images.
        graph = SceneGraph.build(train.vocabulary, "", train.boxes()[rows], train.labels()[rows])
        whole = milliseconds(
            partial(model.inference, SceneGraphMapper(cfg, False).prepare(None, graph)), 5
        )
        own = milliseconds(partial(context, *seen[-1]), 20) if callable(context) else 0
        cells.append(f"{own:.1f} / {whole:.0f}")
    print(f"| {kind} |", " | ".join(cells), "|")
