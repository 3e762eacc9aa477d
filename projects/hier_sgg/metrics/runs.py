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


@dataclass(frozen=True)
class Run:
    """How a predictions file was cut down. `predicates` is how many the model has."""

    task: str
    protocols: list[Protocol]
    predicates: int

    @classmethod
    def of(cls, predictions: Path) -> "Run | None":
        """From the results beside a run's predictions. None for any other file."""
        if predictions.name != PREDICTIONS_FILE or not (vocabulary := vocabulary_of(predictions)):
            return None
        try:
            text = predictions.with_name(RESULTS_FILE).read_bytes()
            summaries = msgspec.json.decode(text, type=dict[str, _Summary])
            tasks = [summary.task for summary in summaries.values() if summary.rules]
            protocols = [
                get_protocol(title.partition(" ")[0]).with_rules(**summary.rules)
                for title, summary in summaries.items()
                if summary.rules
            ]
        except (OSError, ValueError):  # There are none, or they are another program's.
            return None
        return cls(tasks[0], protocols, len(vocabulary.predicates)) if protocols else None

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
