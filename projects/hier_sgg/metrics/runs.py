"""What a run saved, and which figures its predictions can give exactly."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from hier_sgg.structures.jsonl import vocabulary_of

from .protocols import Protocol, get_protocol, saved_rankings
from .ranking import Ranking

PREDICTIONS_FILE, RESULTS_FILE = "predictions.jsonl", "results.json"


class _Summary(msgspec.Struct):
    task: str = ""
    rules: dict[str, object] = {}
    trained_on_images: int | None = None


@dataclass(frozen=True)
class Run:
    """How a predictions file was cut down.

    Attributes:
        predicates: how many the model has.
        trained_on: how many of the test images were trained on, if the run counted them.
    """

    task: str
    protocols: list[Protocol]
    predicates: int
    trained_on: int | None

    @classmethod
    def of(cls, predictions: Path) -> "Run | None":
        """From the results beside a run's predictions. None for any other file."""
        if predictions.name != PREDICTIONS_FILE or not (vocabulary := vocabulary_of(predictions)):
            return None
        try:
            text = predictions.with_name(RESULTS_FILE).read_bytes()
            summaries = msgspec.json.decode(text, type=dict[str, _Summary])
            scored = [summary for summary in summaries.values() if summary.rules]
            protocols = [
                get_protocol(title.partition(" ")[0]).with_rules(**summary.rules)
                for title, summary in summaries.items()
                if summary.rules
            ]
        except (OSError, ValueError):  # There are none, or they are another program's.
            return None
        if not scored:
            return None
        first = scored[0]
        return cls(first.task, protocols, len(vocabulary.predicates), first.trained_on_images)

    def caveats(self, protocol: Protocol, task: str) -> dict[str, str]:
        """How scoring the file in this way departs from the run."""
        caveats = {}
        if self.task != task:
            caveats["other_task"] = f"The run's task was {self.task}; add --task {self.task}."
        if not self.serves(protocol, task):
            caveats["approximate"] = (
                f"The run kept the triplets for {' and '.join(p.title for p in self.protocols)}, "
                f"and {protocol.title} reads others. Exact figures need a run that uses it."
            )
        return caveats

    def serves(self, protocol: Protocol, task: str) -> bool:
        """Whether the file is sure to hold every triplet that `protocol` reads."""
        saved = saved_rankings(self.protocols, self.task)
        return all(
            any(self._rule(has) == self._rule(needs) and has.top_k >= needs.top_k for has in saved)
            for needs in protocol.rankings(task)
        )

    def _rule(self, ranking: Ranking) -> Ranking:
        """The ranking without its length, and without what makes no difference in this run."""
        per_pair = min(ranking.predicates_per_pair or self.predicates, self.predicates)
        scored = ranking.object_scores and self.task != "predcls"
        return replace(ranking, top_k=1, predicates_per_pair=per_pair or 1, object_scores=scored)
