"""Plain functions from graphs to graphs, which decide what a predictor returns."""

from .choice import TOP_K, choose_relations, ranked_length
from .clip import Clip
from .events import Event, EventFinder, find_events

__all__ = [
    "TOP_K",
    "Clip",
    "Event",
    "EventFinder",
    "choose_relations",
    "find_events",
    "ranked_length",
]
