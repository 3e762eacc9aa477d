"""gqa_photos: 109 of GQA's validation photos, which stand for a user's own."""

import numpy as np

from ..opening import open_dataset
from .parts import Part, in_own_words, listed_ids, photos_of, with_ids

# Nine tenths of GQA's relations. Its authors made them from the boxes, by a rule.
LEFT_AND_RIGHT = ("to the left of", "to the right of")


def photos() -> dict[str, Part]:
    dataset = with_ids(open_dataset("gqa_val"), listed_ids("gqa_photos"))
    is_kept = ~np.isin(dataset.vocabulary.predicates, LEFT_AND_RIGHT)
    graphs = (graph.select_relations(is_kept[graph.predicates]) for graph in dataset)
    return {"all": Part(in_own_words(graphs), photos_of(dataset))}
