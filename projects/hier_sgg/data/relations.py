"""The relations of one image, which travel beside its `Instances`.

They cannot be a field of `Instances`, where every field has one entry per box.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from detectron2.structures import Instances
from torch import Tensor

from hier_sgg.structures import Candidates, SceneGraph, Vocabulary, encode_mask, renumber_pairs

IGNORED = -1  # In training, the predicate of a pair that is related, but is not to be learnt from.


@dataclass(frozen=True)
class Relations:
    """Ordered pairs of an image's instances, with true or predicted predicates.

    Attributes:
        pairs: (P, 2) int64 subject and object indices into the `Instances`.
        values: in ground truth, (P,) int64 predicate indices, and a pair may repeat. In a
            prediction, (P, K) float32 predicate probabilities without the background column.
    """

    pairs: Tensor
    values: Tensor

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: Tensor | slice) -> "Relations":
        return Relations(self.pairs[which], self.values[which])

    def to(self, device: torch.device | str) -> "Relations":
        return Relations(self.pairs.to(device), self.values.to(device))

    def select_objects(self, keep: Tensor) -> "Relations":
        """The relations that go with `instances[keep]`, for an (N,) mask."""
        pairs, whole = renumber_pairs(self.pairs, keep)
        return Relations(pairs, self.values[whole])


def to_candidates(
    output: dict[str, Any], vocabulary: Vocabulary, file_name: str, given: SceneGraph | None = None
) -> Candidates:
    """Convert the model's output for one image to NumPy.

    Args:
        output: {"instances": Instances, "relations": Relations}, in original pixels.
        vocabulary: that of the model's output.
        given: in PredCls, the graph whose objects the model was given. They are passed through
            with their own names and columns. Only one without a name takes the model's.
    """
    instances, relations = output["instances"].to("cpu"), output["relations"].to("cpu")
    labels, (height, width) = instances.pred_classes.numpy(), instances.image_size
    labels = np.where(labels < len(vocabulary.objects), labels, -1)
    if given is None:
        boxes, scores = instances.pred_boxes.tensor.numpy(), instances.scores.numpy()
        columns = _columns(instances)
        objects = SceneGraph.build(
            vocabulary, "", boxes, labels, scores=scores, object_columns=columns
        )
    else:
        wider = vocabulary.union(Vocabulary(given.vocabulary.objects, ()))
        own = np.array([wider.object_index.get(name, -1) for name in given.label_names], np.int64)
        labels = np.where(own >= 0, own, labels)
        kept = {key: getattr(given, key) for key in ("scores", "frame", "object_columns", "extras")}
        objects = SceneGraph.build(wider, "", given.boxes, labels, **kept)
    objects = replace(objects, file_name=file_name, width=width, height=height)
    return Candidates(objects, relations.pairs.numpy(), relations.values.numpy())


def _columns(instances: Instances) -> dict[str, Any]:
    """The source's further columns under their own names, and its masks as RLE under "mask"."""
    fields, own = instances.get_fields(), ("scores", "pred_classes")
    columns: dict[str, Any] = {
        name: (x.float() if x.is_floating_point() else x).numpy()  # NumPy has no bfloat16.
        for name, x in fields.items()
        if isinstance(x, Tensor) and name not in own
    }
    if "pred_masks" in columns:
        columns["mask"] = list(map(encode_mask, columns.pop("pred_masks")))
    return columns
