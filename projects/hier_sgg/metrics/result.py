"""One protocol's figures, worked out from the tally."""

from dataclasses import replace
from typing import Any

import numpy as np

from .averages import GroupPrecision, GroupRecall, ratio
from .protocols import Protocol, Recall
from .tally import Tally
from .truth import GroundTruth

THIRDS = ("head", "body", "tail")

# What a reader of the figures must know, each under its key in a summary.
CAVEATS = {
    "aliases": "Names match through aliases and whatever their grammar, so the figures cannot be "
    "compared with those of exact names.",
    "trimmed": "The predictions for {count} of the {images} images are trimmed, so these are not "
    "the model's figures. For the full ranked list, predict with --top-k 100 --min-score 0.",
    "trained_on": "{count} of the {images} test images were trained on, so the figures overstate "
    "how the model does on new images.",
    "unreadable": "The photos of {count} of the {images} test images could not be read, so the "
    "model predicted nothing for them.",
}


class Result:
    """The figures of one protocol and task.

    Attributes:
        rows: (R,) bool, the true relations that count.
        relations: (K,) how many of them each predicate has.
        averaged: (K,) bool, the predicates that mean recall divides by.
        thirds: the predicate indices of the head, body and tail, by falling frequency.
    """

    def __init__(
        self,
        protocol: Protocol,
        task: str,
        truth: GroundTruth,
        tally: Tally,
        trained_on: int | None = None,
    ) -> None:
        self.protocol, self.task, self.truth, self.tally = protocol, task, truth, tally
        self._caveat_images = {
            "trimmed": int(tally.trimmed.sum()) or None,
            "trained_on": trained_on,
            "unreadable": int(tally.unreadable.sum()) or None,
        }
        self.rows = truth.counted(protocol.ground_truth)
        if protocol.skip_empty:
            self.rows = self.rows & tally.answered[truth.images]
        width = len(truth.vocabulary.predicates)
        self.relations = np.bincount(truth.predicates[self.rows], minlength=width)
        self.averaged = self.relations > 0 if protocol.skip_absent else np.ones(width, bool)
        by_frequency = np.argsort(-truth.frequencies, kind="stable")
        self.thirds = dict(zip(THIRDS, np.array_split(by_frequency, 3), strict=True))

        self.main, *others = protocol.recalls(task)
        recalls = [
            self.main,
            *(r for r in others if truth.zero_shot is not None or not r.zero_shot),
        ]
        if truth.parents:
            parent = self.main.match.at("parent")
            recalls.append(Recall(f"parent-{self.main.name}", parent, protocol.pooled))
        self._recalls = {(r, k): self.recall(r, k) for r in recalls for k in protocol.top_k}
        self._within_parent = {k: self._sibling_share(k) for k in protocol.top_k if truth.parents}
        self._precisions = {
            name: GroupPrecision(
                np.concatenate(tally.retrieved[match]),
                truth.images[self.rows],
                truth.predicates[self.rows],
                width,
            )
            for name, match in protocol.precisions(task).items()
        }

    def figures(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """Every figure in percent, or NaN where no relation counts. `weights` is (I,)."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        values: dict[str, Any] = {}
        by_predicate = {}
        for (recall, k), average in self._recalls.items():
            if recall.by_predicate:
                by_predicate[recall.name, k] = each = np.nan_to_num(average(weights))
                values[f"{recall.name}@{k}"] = self._mean(each, slice(None))
            else:
                values[f"{recall.name}@{k}"] = average(weights)[0]
        if self.protocol.has_mean_recall:
            for k in self.protocol.top_k:
                r, mr = values[f"R@{k}"], values[f"mR@{k}"]
                values[f"F@{k}"] = 2 * r * mr / (r + mr) if r + mr else 0.0
            for third, members in self.thirds.items():
                for k in self.protocol.top_k:
                    values[f"{third}-mR@{k}"] = self._mean(by_predicate["mR", k], members)
        for name, precision in self._precisions.items():
            relations = precision.relations(weights)
            values[name] = ratio(np.nansum(relations * precision(weights)), relations.sum())
        if self._precisions and "R@50" in values:
            values["score_wtd"] = 0.2 * values["R@50"] + 0.4 * (
                values["wmAP_rel"] + values["wmAP_phr"]
            )
        for k, share in self._within_parent.items():
            values[f"within-parent@{k}"] = share(weights)[0]
        return {name: 100 * float(value) for name, value in values.items()}

    def recall(self, recall: Recall, k: int) -> GroupRecall:
        """The recall at `k`, with a group for each predicate or one for all."""
        rows = self.rows
        if recall.zero_shot and self.truth.zero_shot is not None:
            rows = rows & self.truth.zero_shot
        hit = self.tally.places[recall.match] < k
        return self._share(rows, hit, recall.pooled, recall.by_predicate)

    def predicate_recall(self, k: int) -> GroupRecall:
        """The main recall at `k`, with a group for each predicate."""
        return self.recall(replace(self.main, by_predicate=True), k)

    def caveats(self) -> dict[str, str]:
        """Those of `CAVEATS` that apply. Whatever shows the figures shows these beside them."""
        return ({} if self.truth.exact_names else {"aliases": CAVEATS["aliases"]}) | {
            key: CAVEATS[key].format(count=f"{count:,}", images=f"{len(self.truth):,}")
            for key, count in self._caveat_images.items()
            if count
        }

    def summary(self) -> dict[str, Any]:
        """The figures with all that is needed to read them, ready for JSON. NaN becomes null."""
        truth, images = self.truth, self.truth.images[self.rows]
        summary: dict[str, Any] = {
            "protocol": self.protocol.title,
            "task": self.task,
            "unit": "percent",
            **self.caveats(),
            **self.figures(),
            "images": len(np.unique(images)),
            "relations": len(images),
        }
        summary |= {f"{key}_images": n for key, n in self._caveat_images.items() if n is not None}
        if truth.zero_shot is not None:
            new = images[truth.zero_shot[self.rows]]
            summary |= {"zero_shot_images": len(np.unique(new)), "zero_shot_relations": len(new)}
        names = truth.vocabulary.predicates
        if self.protocol.has_mean_recall:
            summary["mean_recall_predicates"] = int(self.averaged.sum())
            summary["thirds"] = {"by_frequency_in": truth.frequencies_from} | {
                third: [names[p] for p in members] for third, members in self.thirds.items()
            }
        even = np.ones(len(truth))
        recalls = {k: (100 * self.predicate_recall(k)(even)).tolist() for k in self.protocol.top_k}
        summary["rules"] = self.protocol.rules
        summary["per_predicate"] = {
            name: {"relations": int(self.relations[p])}
            | {f"recall@{k}": values[p] for k, values in recalls.items()}
            for p, name in enumerate(names)
        }
        return summary

    def _mean(self, recalls: np.ndarray, members: np.ndarray | slice) -> np.ndarray:
        return ratio(recalls[members].sum(), self.averaged[members].sum())

    def _sibling_share(self, k: int) -> GroupRecall:
        """Of the relations whose pair is listed without their predicate, those with a sibling."""
        fine, parent, pair = (
            self.tally.places[self.main.match.loosely(level)] < k
            for level in ("fine", "parent", "any")
        )
        return self._share(self.rows & pair & ~fine, parent, pooled=True)

    def _share(
        self, rows: np.ndarray, hit: np.ndarray, pooled: bool, by_predicate: bool = False
    ) -> GroupRecall:
        images = self.truth.images[rows]
        groups = self.truth.predicates[rows] if by_predicate else np.zeros_like(images)
        return GroupRecall(
            images, groups, hit[rows], len(self.averaged) if by_predicate else 1, pooled
        )
