"""The frequency baseline (Zellers et al., 2018): a pair's classes decide its predicate."""

from typing import Any

from detectron2.config import CfgNode, configurable
from torch import Tensor

from hier_sgg.errors import InputError

from ..geometry import intersections
from ..layers import two_layers
from ..objects import Objects
from ..pair_graph import PairGraph, Regions
from ..pairs import PairSampler
from .base import (
    FRAMEWORK_REGISTRY,
    Branch,
    Framework,
    ObjectPredictor,
    Outputs,
    Reasoning,
    settings_of,
)


class FrequencyBranch(Branch):
    """Its predicate logits are 0, which leaves the head's frequency bias as the whole score."""

    def __init__(self, dim: int, outputs: Outputs) -> None:
        super().__init__()
        self.predictor, self.width = ObjectPredictor(dim, outputs), outputs.width

    def forward(self, objects: Tensor, regions: Tensor, graph: PairGraph) -> Reasoning:
        logits, deltas = self.predictor(objects.relu(), objects.relu())
        return Reasoning(lambda rows: graph.boxes.new_zeros(len(rows), self.width), logits, deltas)


@FRAMEWORK_REGISTRY.register()
class Frequency(Framework):
    """Learns to classify objects, for the tasks that need it, and pools no regions.

    Args:
        overlapping_only: score only the pairs whose boxes overlap, if the image has any.
    """

    pools_regions = False

    @configurable
    def __init__(
        self,
        *,
        pair_sampler: PairSampler,
        pooled_size: int,
        dim: int = 512,
        norm: str = "",
        overlapping_only: bool = True,
    ) -> None:
        super().__init__(pair_sampler=pair_sampler, object_dim=dim)
        self.encoder = two_layers(pooled_size, dim, norm=norm)
        self.dim, self.overlapping_only = dim, overlapping_only

    @staticmethod
    def add_config(cfg: CfgNode) -> None:
        own = cfg.MODEL.ROI_RELATION_HEAD.FREQUENCY = CfgNode()
        own.OVERLAPPING_ONLY = True

    @classmethod
    def from_config(cls, cfg: CfgNode, pooled_size: int) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        if not head.CUES.FREQUENCY_BIAS or head.HGFL:
            raise InputError("Frequency needs CUES.FREQUENCY_BIAS, and no HGFL")
        own = settings_of(cfg, "FREQUENCY") | {"dim": head.CHANNELS}
        return super().from_config(cfg, pooled_size) | own

    def regions_of(self, objects: Objects, pairs: Tensor) -> Regions:
        overlapping = intersections(*objects.boxes[pairs.T]) > 0
        if self.overlapping_only and overlapping.any():
            pairs = pairs[overlapping]
        return Regions(pairs, objects.boxes[:0], pairs[:0, 0])

    def build_branch(self, region_shape: tuple[int, int], outputs: Outputs) -> Branch:
        if outputs.num_predicates != self.pair_sampler.num_predicates:
            raise InputError("Frequency needs the Linear classifier: set PARENT_FIRST false")
        return FrequencyBranch(self.dim, outputs)
