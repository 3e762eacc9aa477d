"""From one image's pairs to the model's output. Ranking and choosing are left to `graphs`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import batched_nms, paste_masks_in_image
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from hier_sgg.data import OutputWords, Relations, to_candidates
from hier_sgg.metrics import Protocol, score_floor
from hier_sgg.structures import renumber_pairs

from .objects import Objects, extent_of

_FIRST_ROUND = {"cpu": 1024}  # Pairs; elsewhere 65,536, as checking costs more than scoring.

Score = Callable[[Tensor], Tensor]  # From rows of an image's pairs to their probabilities.


class Decoder(nn.Module):
    """
    Args:
        nms_thresh, nms_per_class: suppression among the objects that come from proposals.
        early_stop: stop scoring pairs once none that is left can enter a list that these
            protocols read. Empty scores every pair.
    """

    word_of_class: Tensor

    @configurable
    def __init__(
        self,
        *,
        words: OutputWords,
        nms_thresh: float = 0.5,
        nms_per_class: bool = True,
        early_stop: Sequence[str | Protocol] = (),
    ) -> None:
        super().__init__()
        self.words, self.early_stop = words, tuple(early_stop)
        self.nms_thresh, self.nms_per_class = nms_thresh, nms_per_class
        self.register_buffer("word_of_class", torch.tensor([*words.of_class, -1]), False)
        self._has_detected = False

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        head = cfg.MODEL.ROI_RELATION_HEAD
        return {
            "words": OutputWords.of(cfg),
            "nms_thresh": head.OBJECT_NMS_THRESH,
            "nms_per_class": head.OBJECT_NMS_PER_CLASS,
            "early_stop": cfg.TEST.PROTOCOLS if cfg.TEST.EARLY_STOP else (),
        }

    def nameable(self, objects: Objects) -> Objects:
        """Without the detections that the output has no word for, which then cost nothing."""
        if objects.are_given:
            return objects
        if not self._has_detected:  # Only now is it known that the model's own detector is in use.
            self._has_detected = True
            self.words.log_detection()
        if objects.labels is None:
            return objects
        return objects[self.word_of_class[objects.labels] >= 0]

    def forward(
        self,
        objects: Objects,
        size: tuple[int, int],
        pairs: Tensor | None = None,
        score: Score | None = None,
    ) -> dict[str, Any]:
        """
        Args:
            size: the original height and width, which the boxes are scaled back to.
            pairs: (P, 2) the pairs that can be scored, if any.
        """
        instances, keep = self._instances(objects, size)
        no_scores = objects.scores.new_empty(0, len(self.words.vocabulary.predicates))
        relations = Relations(keep.new_empty(0, 2, dtype=torch.int64), no_scores)
        if pairs is not None and score is not None:
            stops_early = bool(self.early_stop) and not objects.are_given  # Else all are read.
            relations = self._relations(instances, pairs, keep, score, stops_early)
        return {"instances": instances, "relations": relations}

    def _instances(self, objects: Objects, size: tuple[int, int]) -> tuple[Instances, Tensor]:
        """The objects that stay, in original pixels, and the (N,) mask that picks them."""
        assert objects.labels is not None
        extent = extent_of(size).to(objects.boxes)
        boxes = objects.boxes * (extent / objects.extent).repeat(2)
        boxes, words = (
            boxes.clamp(min=0).minimum(extent.repeat(2)),
            self.word_of_class[objects.labels],
        )
        keep = (boxes[:, 2:] > boxes[:, :2]).all(1) & (words >= 0)
        if objects.are_given:  # They all stay. The number of words stands for any other name.
            keep, words = torch.ones_like(keep), words % (len(self.words.vocabulary.objects) + 1)
        if objects.are_proposals and self.nms_thresh < 1:
            groups = words if self.nms_per_class else (words < 0).long()
            survivors = batched_nms(boxes, objects.scores, groups, self.nms_thresh)
            keep &= torch.zeros_like(keep).index_fill_(0, survivors, True)
        kept = replace(objects, boxes=boxes, labels=words)[keep]
        fields = {"scores": kept.scores, "pred_classes": kept.labels, **kept.columns}
        # Detectron2's (N, 1, m, m) masks lie within their boxes. (N, H, W) ones are ready.
        if "pred_masks" in fields and kept.columns["pred_masks"].ndim == 4:
            masks = kept.columns["pred_masks"][:, 0].float()
            fields["pred_masks"] = paste_masks_in_image(masks, kept.boxes, size).bool()
        return Instances(size, pred_boxes=Boxes(kept.boxes), **fields), keep

    def _relations(
        self, instances: Instances, pairs: Tensor, keep: Tensor, score: Score, stops_early: bool
    ) -> Relations:
        pairs, whole = renumber_pairs(pairs, keep)
        if torch.jit.is_tracing():  # An exported graph has no loops.
            return Relations(pairs, score(torch.arange(whole.shape[0]))[whole])
        # No triplet scores above its two objects, so the best pairs by that bound go first.
        bounds, order = instances.scores[pairs].prod(1).sort(descending=True, stable=True)
        pairs, rows = pairs[order], whole.nonzero().squeeze(1)[order]
        scores = bounds.new_empty(len(rows), len(self.words.vocabulary.predicates))
        done, step = 0, _FIRST_ROUND.get(rows.device.type, 2**16)
        while done < len(rows):
            so_far = Relations(pairs, scores)[:done]
            if done and stops_early and bounds[done] < self._score_floor(instances, so_far):
                break
            batch = slice(done, done + max(step, done))
            scores[batch] = score(rows[batch])
            done = batch.stop
        return Relations(pairs, scores)[:done]

    def _score_floor(self, instances: Instances, relations: Relations) -> float:
        """What a triplet needs in order to enter one of the lists that are read."""
        fields = {name: instances.get(name) for name in ("pred_boxes", "scores", "pred_classes")}
        output = {"instances": Instances(instances.image_size, **fields), "relations": relations}
        return score_floor(to_candidates(output, self.words.vocabulary, ""), self.early_stop)
