"""What a framework gives the relation head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils.registry import Registry
from torch import Tensor, nn

from hier_sgg.errors import InputError

from ..layers import Classifier
from ..objects import Objects
from ..pair_graph import PairGraph, Regions
from ..pairs import PairSampler, PairTargets
from ..stage import Stage, look_up

FRAMEWORK_REGISTRY = Registry("RELATION_FRAMEWORK")
FRAMEWORK_REGISTRY.__doc__ = """`Framework` classes, called as `cls(cfg, pooled_size)`.

`pooled_size` is the number of values in one object's pooled map.
"""

# The layers that a branch has only with `Outputs.refines_proposals`.
FOR_PROPOSALS = ".predictor.boxes.", ".duplicates."


@dataclass(frozen=True)
class Outputs:
    """The sizes of a branch's last layers.

    Attributes:
        num_predicates: one less than `width`. For the linear classifier, that is K.
        num_classes: C; None for the coarse branch, whose copy of the objects is private.
        refines_proposals: whether it also gives box deltas, and may rescore.
    """

    num_predicates: int
    num_classes: int | None = None
    refines_proposals: bool = False

    @property
    def width(self) -> int:
        """W, of the vector that the branch gives for each pair."""
        return self.num_predicates + 1


@dataclass(frozen=True)
class Reasoning:
    """A branch's result for a batch.

    Attributes:
        score_pairs: from rows of `graph.pairs` to their (rows, W) vectors. Work
            that is put off until this call is saved for the pairs that are never asked for.
        object_logits: (N, C + 1).
        box_deltas: (N, C, 4).
        rescoring: (N,) factors between 0 and 1 for the proposals' scores.
        losses: any of the branch's own. The coarse branch has none.
        labels: (N,) the classes that the pairs were conditioned on, if the head is to keep them.
    """

    score_pairs: Callable[[Tensor], Tensor]
    object_logits: Tensor | None = None
    box_deltas: Tensor | None = None
    rescoring: Tensor | None = None
    losses: dict[str, Tensor] = field(default_factory=dict)
    labels: Tensor | None = None


class Branch(nn.Module):
    """Message passing and a vector for each pair, for one level of the hierarchy."""

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        """Reason over the encoder's (N, D) `objects` and (M, L, D) `regions`, both signed."""
        raise NotImplementedError


class ObjectPredictor(nn.Module):
    """The class and box layers that `outputs` asks for."""

    def __init__(self, dim: int, outputs: Outputs) -> None:
        super().__init__()
        classes = outputs.num_classes
        self.classes = Classifier(dim, classes + 1) if classes else None
        self.boxes = None
        if classes and outputs.refines_proposals:
            self.boxes = Classifier(dim, 4 * classes, std=0.005)

    def forward(self, for_class: Tensor, for_box: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """(N, C + 1) logits and (N, C, 4) deltas, from two (N, dim) features."""
        logits = None if self.classes is None else self.classes(for_class)
        deltas = None if self.boxes is None else self.boxes(for_box).unflatten(1, (-1, 4))
        return logits, deltas


class Framework(Stage):
    """A subclass sets `encoder` and builds its branches; it may propose in its own way.

    Attributes:
        encoder: from (N, L, channels) pooled objects to (N, object_dim) features.
        pools_regions: whether its pairs read pixels of their own, beside their objects'.
        relabels: whether it takes a detector's classes for a guess. `propose` then returns the
            detections without labels, and the branch classifies them.
    """

    encoder: nn.Module
    pools_regions, relabels = True, False

    def __init__(self, *, pair_sampler: PairSampler, object_dim: int) -> None:
        super().__init__()
        self.pair_sampler, self.object_dim = pair_sampler, object_dim

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        if not cls.pools_regions and (head.REGION_CONVS or head.FUSION != "none"):
            raise InputError(
                f"{cls.__name__} pools no regions, so it needs REGION_CONVS 0 and FUSION none"
            )
        pair_sampler = PairSampler(
            len(cfg.MODEL.DATA.PREDICATES),
            head.SAMPLER.PAIRS,
            head.SAMPLER.PAIR_POSITIVE_FRACTION,
            head.SAMPLER.FOREGROUND_PAIRS_ONLY,
            head.SELF_PAIRS,
            head.SAMPLER.PAIRS_PER_RELATION,
        )
        return {"pair_sampler": pair_sampler, "pooled_size": pooled_size, "norm": head.OBJECT_NORM}

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        """A branch with weights of its own, for regions of shape (L, D)."""
        raise NotImplementedError

    def start_branches(self, branches: Sequence[Branch]) -> None:
        """Before training, give them any first weights that come from a file."""

    def propose(
        self, objects: list[Objects], encoded: Tensor, targets: list[PairTargets] | None
    ) -> tuple[PairGraph, dict[str, Tensor]]:
        """The batch's pairs and regions, and any losses. `targets` is None at inference."""
        regions = [
            self.regions_of(image, self.pair_sampler(image, targets[index] if targets else None))
            for index, image in enumerate(objects)
        ]
        return PairGraph(objects, regions), {}

    def regions_of(self, objects: Objects, pairs: Tensor) -> Regions:
        """The regions for one image's (P, 2) pairs."""
        return Regions.around(objects.boxes, pairs)


def settings_of(cfg: CfgNode, section: str) -> dict[str, Any]:
    """A framework's own section of the head's config, as keyword arguments."""
    return {key.lower(): value for key, value in cfg.MODEL.ROI_RELATION_HEAD[section].items()}


def build_framework(cfg: CfgNode, pooled_size: int) -> Framework:
    name = cfg.MODEL.ROI_RELATION_HEAD.FRAMEWORK
    return look_up(FRAMEWORK_REGISTRY, "FRAMEWORK", name)(cfg, pooled_size)
