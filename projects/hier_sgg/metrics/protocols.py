"""The rules of evaluation, the presets, and the recalls that each preset reports."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import msgspec

from hier_sgg.errors import InputError, did_you_mean

from .ranking import Ranking

TASKS = ("sgdet", "sgcls", "predcls")

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Overlap = Annotated[float, msgspec.Meta(gt=0, le=1)]


@dataclass(frozen=True)
class Match:
    """When a triplet of a ranked list hits a true relation. `Protocol` explains the shared fields.

    Attributes:
        classes: the subject's and the object's class must agree.
        predicate: the level at which it must agree, "fine" or "parent"; or "any".
    """

    ranking: Ranking
    iou: float
    strict_iou: bool
    boxes: str
    one_to_one: bool
    ground_truth: str
    instances: str | None
    classes: bool = True
    predicate: str = "fine"

    def at(self, predicate: str) -> "Match":
        return replace(self, predicate=predicate)

    def loosely(self, predicate: str) -> "Match":
        """The many-to-many match at another level, which tells what kind of mistake was made."""
        return replace(self, predicate=predicate, one_to_one=False)


@dataclass(frozen=True)
class Recall:
    """A figure that is reported as `name@K` for every K."""

    name: str
    match: Match
    pooled: bool
    by_predicate: bool = False
    zero_shot: bool = False


class Protocol(msgspec.Struct, frozen=True):
    """A preset's name, which decides the figures that are reported, and the rules behind them.

    Attributes:
        top_k: the list lengths K.
        predicates_per_pair: how many predicates a pair offers; None for all.
        nms: the IoU threshold of triplet NMS in SGDet; None for no NMS.
        sgcls_object_scores: object scores take part in SGCls's ranking.
        iou: the overlap at which two boxes match.
        strict_iou: the overlap must be above `iou`, not just reach it.
        boxes: match the subject and the object box, or the one that encloses them.
        one_to_one: a prediction hits one true relation at most.
        ground_truth: count every row, each distinct row, or the last row of each pair.
        pooled: divide all hits by all relations, instead of averaging over images.
        skip_empty: leave out images without predicted relations, instead of scoring them 0.
        skip_absent: leave predicates without test relations out of mean recall, likewise.
        instances: first give each predicted object to the true one of its class that it overlaps
            most, by "masks" or "boxes", and then compare triplets by their objects.
    """

    name: str
    top_k: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)] = (20, 50, 100)
    predicates_per_pair: Count | None = 1
    nms: Overlap | None = None
    sgcls_object_scores: bool = True
    iou: Overlap = 0.5
    strict_iou: bool = False
    boxes: Literal["both", "enclosing"] = "both"
    one_to_one: bool = False
    ground_truth: Literal["all", "distinct", "last"] = "all"
    pooled: bool = False
    skip_empty: bool = False
    skip_absent: bool = False
    instances: Literal["masks", "boxes"] | None = None

    @property
    def has_mean_recall(self) -> bool:
        return self.name in ("vg150", "psg")

    @property
    def rules(self) -> dict[str, Any]:
        return {rule: getattr(self, rule) for rule in self.__struct_fields__ if rule != "name"}

    @property
    def title(self) -> str:
        """The preset's name, followed by every rule that departs from it."""
        preset = PROTOCOLS[self.name].rules
        changes = [f"{rule}={value}" for rule, value in self.rules.items() if value != preset[rule]]
        return f"{self.name} with {', '.join(changes)}" if changes else self.name

    def with_rules(self, **rules: Any) -> "Protocol":
        """A copy with some rules changed. Values may be text, such as "20,50" or "none"."""
        for rule, given in rules.items():
            if rule not in self.rules:
                hint = did_you_mean(rule, self.rules) or f" The rules are {', '.join(self.rules)}."
                raise InputError(f"there is no rule {rule!r}.{hint}")
            value = given
            if isinstance(given, str):
                text = given.strip().lower()
                value = None if text == "none" else text
                if rule == "top_k":
                    value = text.strip("()[],").replace(",", " ").split()
            try:
                fields = {**msgspec.structs.asdict(self), rule: value}
                self = msgspec.convert(fields, Protocol, strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"cannot set {rule}={given}: {error}") from None
        if self.instances and (self.name != "psg" or self.boxes != "both"):
            raise InputError("the rule instances needs the protocol psg, and boxes=both")
        return self

    def match(self, task: str) -> Match:
        """The match behind the protocol's main figure."""
        ranking = Ranking(
            max(self.top_k),
            1 if self.name == "vrd" else self.predicates_per_pair,
            self.nms if task == "sgdet" else None,
            object_scores=task == "sgdet" or (task == "sgcls" and self.sgcls_object_scores),
            annotated_only=self.name == "vrd" and task == "predcls",
        )
        rules = self.iou, self.strict_iou, self.boxes, self.one_to_one, self.ground_truth
        return Match(ranking, *rules, self.instances)

    def recalls(self, task: str) -> list[Recall]:
        """The protocol's recalls, the main one first."""
        main = self.match(task)

        def recall(name: str, match: Match = main, **kind: bool) -> Recall:
            return Recall(name, match, self.pooled, **kind)

        def ranked(**changes: Any) -> Match:
            return replace(main, ranking=replace(main.ranking, **changes))

        recalls = []
        if self.has_mean_recall:
            for prefix, match in (("", main), ("ng-", ranked(predicates_per_pair=None))):
                recalls.append(recall(f"{prefix}R", match))
                recalls.append(recall(f"{prefix}mR", match, by_predicate=True))
                recalls.append(recall(f"{prefix}zR", match, zero_shot=True))
            if task != "sgdet":
                recalls.append(Recall("A", ranked(annotated_only=True), pooled=True))
        elif self.name == "fnet":
            recalls.append(recall("SGGen"))
            recalls.append(recall("PhrDet", replace(main, boxes="enclosing")))
            recalls.append(recall("PredDet", replace(main, classes=False)))
        elif self.name == "vrd":
            detections = {"RelDet": self.boxes, "PhrDet": "enclosing"}
            for name, boxes in (
                {"PredDet": self.boxes} if task == "predcls" else detections
            ).items():
                for k in dict.fromkeys((1, self.predicates_per_pair)):
                    match = replace(ranked(predicates_per_pair=k), boxes=boxes)
                    recalls.append(recall(f"{name}-k{k or 'all'}", match))
                    recalls.append(recall(f"z{name}-k{k or 'all'}", match, zero_shot=True))
        else:
            recalls.append(recall("R"))
        return recalls

    def precisions(self, task: str) -> dict[str, Match]:
        """The protocol's weighted mean average precisions, over each image's best 100 triplets."""
        if self.name != "openimages":
            return {}
        main = self.match(task)
        match = replace(main, ranking=replace(main.ranking, top_k=100), strict_iou=True)
        return {"wmAP_rel": match, "wmAP_phr": replace(match, boxes="enclosing")}

    def rankings(self, task: str) -> list[Ranking]:
        """The lists that the protocol reads."""
        matches = [recall.match for recall in self.recalls(task)]
        return [match.ranking for match in (*matches, *self.precisions(task).values())]


PROTOCOLS = {
    "vg150": Protocol("vg150"),
    "fnet": Protocol(
        "fnet",
        predicates_per_pair=10,
        nms=0.4,
        sgcls_object_scores=False,
        ground_truth="last",
        pooled=True,
    ),
    "vrd": Protocol("vrd", (50, 100), predicates_per_pair=70, one_to_one=True, pooled=True),
    "openimages": Protocol("openimages", (50, 100), predicates_per_pair=2, pooled=True),
    "psg": Protocol("psg", ground_truth="distinct", instances="masks"),
}


def get_protocol(protocol: str | Protocol) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    if protocol not in PROTOCOLS:
        raise InputError(f"there is no protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[protocol]


def saved_rankings(protocols: Iterable[str | Protocol], task: str) -> list[Ranking]:
    """The lists that a predictions file serves: these protocols', and the best 100 triplets with
    and without the graph constraint (with given boxes, also among the annotated pairs)."""
    rankings = [
        Ranking(100, per_pair, object_scores=task != "predcls", annotated_only=annotated_only)
        for annotated_only in ((False,) if task == "sgdet" else (False, True))
        for per_pair in (1, None)
    ]
    for protocol in map(get_protocol, protocols):
        rankings += protocol.rankings(task)
    return list(dict.fromkeys(rankings))
