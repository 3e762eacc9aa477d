"""Events: the stretches of time in which a relation holds between two tracked objects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec

from hier_sgg.structures import SceneGraph

EVENTS_FILE = "events.jsonl"
LONGEST_GAP = 1.5  # Seconds. At a frame a second, a relation may be missing from one frame.


@dataclass(frozen=True)
class Participant:
    """One end of an event. `name` is what sentences call it, such as "person 2"."""

    track: int
    label: str
    name: str


@dataclass
class Event:
    """A relation from the first frame that shows it to the last.

    Attributes:
        start, end: the times of those frames, in seconds.
        score: the mean triplet score of the `frames` that show it.
    """

    file_name: str
    subject: Participant
    predicate: str
    object: Participant
    start: float
    end: float
    score: float = 0.0
    frames: int = 0

    @property
    def sentence(self) -> str:
        return f"{self.subject.name} {self.predicate} {self.object.name}"

    def __str__(self) -> str:
        return f"{_clock(self.start)}–{_clock(self.end)}  {self.sentence}"

    def to_json(self) -> str:
        """The event's line of `events.jsonl`."""
        line = msgspec.to_builtins(self) | {"score": float(f"{self.score:.6g}")}
        del line["frames"], line["subject"]["name"], line["object"]["name"]
        return msgspec.json.encode(line).decode()


class EventFinder:
    """Takes graphs in order of time, and holds only the events that are still going on.

    A graph without a time, such as a photo's, ends them all. So does another `file_name`.

    Args:
        longest_gap: the seconds for which a relation may be missing without its event ending.
    """

    def __init__(self, longest_gap: float = LONGEST_GAP) -> None:
        self._longest_gap = longest_gap
        self._open: dict[tuple[Participant, str, Participant], Event] = {}
        self._file_name, self._time = "", 0.0

    def add(self, graph: SceneGraph) -> list[Event]:
        """The events that this graph shows to be over."""
        if (time := graph.extras.get("time")) is None:
            return self.finish()
        ended = self.finish() if graph.file_name != self._file_name or time < self._time else []
        self._file_name, self._time = graph.file_name, float(time)
        shown = _relations(graph)
        for key, score in shown.items():
            event = self._open.setdefault(key, Event(graph.file_name, *key, self._time, self._time))
            event.end, event.frames = self._time, event.frames + 1
            event.score += (score - event.score) / event.frames
        over = [key for key, event in self._open.items() if time - event.end > self._longest_gap]
        return ended + [self._open.pop(key) for key in over]

    def finish(self) -> list[Event]:
        """End the events that are going on, and return them."""
        ended, self._open = list(self._open.values()), {}
        return ended


def find_events(graphs: Iterable[SceneGraph], longest_gap: float = LONGEST_GAP) -> Iterator[Event]:
    """The events in graphs that have times and tracks, each as soon as it is over."""
    finder = EventFinder(longest_gap)
    for graph in graphs:
        yield from finder.add(graph)
    yield from finder.finish()


def in_order(events: Iterable[Event]) -> list[Event]:
    """As a person reads them: by their start, and then the longest and surest first."""
    return sorted(events, key=lambda event: (event.start, -event.end, -event.score))


def _relations(graph: SceneGraph) -> dict[tuple[Participant, str, Participant], float]:
    """The triplet score of each relation between two objects that have tracks."""
    ends = [
        None if track is None else Participant(track, label, name)
        for track, label, name in zip(
            graph.tracks, graph.label_names, graph.object_names, strict=True
        )
    ]
    rows = zip(
        graph.pairs.tolist(), graph.predicate_names, graph.triplet_scores.tolist(), strict=True
    )
    return {
        (subject, predicate, target): score
        for (a, b), predicate, score in rows
        if (subject := ends[a]) and (target := ends[b])
    }


def _clock(seconds: float) -> str:
    """As a player shows it: 0:03, or 1:02:03."""
    minutes, second = divmod(int(round(seconds, 3)), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
