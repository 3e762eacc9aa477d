"""Vocabularies, scene graphs and their JSON form. Everything here is NumPy."""

from .boxes import box_iou, enclosing_boxes
from .jsonl import read_jsonl
from .jsonl_writer import JsonlWriter, write_jsonl
from .scene_graph import Candidates, SceneGraph, adjust_for_prior, renumber_pairs, triplet_score
from .vocabulary import Vocabulary

__all__ = [
    "Candidates",
    "JsonlWriter",
    "SceneGraph",
    "Vocabulary",
    "adjust_for_prior",
    "box_iou",
    "enclosing_boxes",
    "read_jsonl",
    "renumber_pairs",
    "triplet_score",
    "write_jsonl",
]
