"""Ranking, matching and the evaluation protocols. Everything here is NumPy."""

from .decoding import rank_triplets, score_floor, shortlist
from .files import score_file
from .protocols import PROTOCOLS, TASKS, Protocol
from .result import Result
from .scorer import Scorer
from .truth import GroundTruth

__all__ = [
    "PROTOCOLS",
    "TASKS",
    "GroundTruth",
    "Protocol",
    "Result",
    "Scorer",
    "rank_triplets",
    "score_file",
    "score_floor",
    "shortlist",
]
