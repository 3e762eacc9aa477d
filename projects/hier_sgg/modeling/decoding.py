"""From one image's logits to scored objects and pairs. Ranking them belongs to the protocol."""

from collections.abc import Callable, Sequence

import torch
from detectron2.layers import batched_nms
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from hier_sgg.data import Relations, to_candidates
from hier_sgg.metrics import Protocol, score_floor
from hier_sgg.structures import Vocabulary, adjust_for_prior, renumber_pairs

from .frameworks import Reasoning
from .objects import Objects

BOX_CODER = Box2BoxTransform(weights=(10.0, 10.0, 5.0, 5.0))
_FIRST_ROUND = {"cpu": 1024}  # Pairs; elsewhere 65,536, as checking costs more than scoring.


class Decoder(nn.Module):
    """
    Args:
        predicate_counts: (K,) how often each predicate occurs in the training data.
        logit_adjustment: the τ of `adjust_for_prior`.
        given_related: give each predicate's probability given that the pair is related.
        nms_thresh, nms_per_class: suppression among the objects that come from proposals.
        early_stop: stop scoring pairs once none that is left can enter a list that these
            protocols read. Empty scores every pair.
    """

    counts: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        predicate_counts: Sequence[int],
        *,
        logit_adjustment: float = 0.0,
        given_related: bool = False,
        nms_thresh: float = 0.5,
        nms_per_class: bool = True,
        early_stop: Sequence[str | Protocol] = (),
    ) -> None:
        super().__init__()
        self.vocabulary, self.early_stop = vocabulary, tuple(early_stop)
        self.nms_thresh, self.nms_per_class = nms_thresh, nms_per_class
        self.logit_adjustment, self.given_related = logit_adjustment, given_related
        self.register_buffer("counts", torch.tensor(predicate_counts).float(), persistent=False)

    def forward(
        self,
        objects: Objects,
        reasoning: Reasoning,
        pairs: Tensor,
        score_pairs: Callable[[Tensor], Tensor],
        original_size: tuple[int, int],
    ) -> tuple[Instances, Relations]:
        """
        Args:
            pairs: (P, 2) the pairs that can be scored.
            score_pairs: from rows of `pairs` to their (rows, K + 1) logits.
            original_size: the height and width that the boxes are scaled back to.
        """
        instances, keep = self._decode_objects(objects, reasoning, original_size)
        pairs, whole = renumber_pairs(pairs, keep)
        rows = whole.nonzero().squeeze(1)
        # No triplet scores above its two objects, so the best pairs by that bound go first.
        bounds, order = instances.scores[pairs].prod(1).sort(descending=True, stable=True)
        pairs, rows = pairs[order], rows[order]
        boxes_are_given = objects.gt_index is not None  # Then every annotated pair is read.
        scores = self.counts.new_empty(len(rows), len(self.counts))
        done, step = 0, _FIRST_ROUND.get(rows.device.type, 2**16)
        while done < len(rows):
            if done and self.early_stop and not boxes_are_given:
                so_far = {"instances": instances, "relations": Relations(pairs, scores)[:done]}
                candidates = to_candidates(so_far, self.vocabulary, "")
                if bounds[done] < score_floor(candidates, self.early_stop):
                    break
            batch = slice(done, done + max(step, done))
            scores[batch] = self.probabilities(score_pairs(rows[batch]))
            done = batch.stop
        return instances, Relations(pairs, scores)[:done]

    def probabilities(self, logits: Tensor) -> Tensor:
        """(P, K) of (P, K + 1) logits."""
        shares = logits[:, :-1].softmax(1) if self.given_related else logits.softmax(1)[:, :-1]
        return adjust_for_prior(shares, self.counts, self.logit_adjustment)

    def _decode_objects(
        self, objects: Objects, reasoning: Reasoning, original_size: tuple[int, int]
    ) -> tuple[Instances, Tensor]:
        """The objects that stay, in original pixels, and the (N,) mask that picks them."""
        boxes, labels, scores = objects.boxes, objects.labels, objects.scores
        if labels is None:
            assert reasoning.object_logits is not None
            scores, labels = reasoning.object_logits.softmax(1)[:, :-1].max(1)
        if objects.are_proposals:
            assert reasoning.box_deltas is not None
            deltas = reasoning.box_deltas[torch.arange(len(labels)), labels]
            boxes = BOX_CODER.apply_deltas(deltas, boxes)
            if reasoning.rescoring is not None:
                scores = scores * reasoning.rescoring
        (height, width), (old_height, old_width) = original_size, objects.image_size
        scaled = Boxes(boxes * boxes.new_tensor([width / old_width, height / old_height] * 2))
        scaled.clip(original_size)

        keep = scaled.nonempty() | (objects.gt_index is not None)  # Given boxes all stay.
        if objects.are_proposals and self.nms_thresh < 1:
            groups = labels if self.nms_per_class else torch.zeros_like(labels)
            survivors = batched_nms(scaled.tensor, scores, groups, self.nms_thresh)
            keep &= torch.zeros_like(keep).index_fill_(0, survivors, True)
        instances = Instances(original_size, pred_boxes=scaled, scores=scores, pred_classes=labels)
        return instances[keep], keep
