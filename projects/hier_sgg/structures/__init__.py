"""Vocabularies, scene graphs and their JSON form. Everything here is NumPy."""

from .boxes import box_areas, box_iou, enclosing_boxes
from .coco import COCO_NAMES, COCO_NAMES_BY_ID
from .detections import as_objects
from .jsonl import read_jsonl
from .jsonl_writer import JsonlWriter, write_jsonl
from .masks import decode_mask, encode_mask
from .scene_graph import Candidates, SceneGraph, adjust_for_prior, renumber_pairs, triplet_score
from .vocabulary import Vocabulary

__all__ = [
    "COCO_NAMES",
    "COCO_NAMES_BY_ID",
    "Candidates",
    "JsonlWriter",
    "SceneGraph",
    "Vocabulary",
    "adjust_for_prior",
    "as_objects",
    "box_areas",
    "box_iou",
    "decode_mask",
    "enclosing_boxes",
    "encode_mask",
    "read_jsonl",
    "renumber_pairs",
    "triplet_score",
    "write_jsonl",
]
