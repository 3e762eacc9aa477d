"""From all that a model scored in an image to the graph that is reported."""

from dataclasses import replace

from hier_sgg.hierarchy import Calibration, Hierarchy, step_back
from hier_sgg.hierarchy.specific import as_true, step_down
from hier_sgg.metrics import rank_triplets
from hier_sgg.structures import Candidates, SceneGraph

from .short_graph import default_floor, distinct_things, without_strays
from .telling import most_telling

TOP_K = 20
FULL_LIST = 100  # The protocols score this many relations of an image.
SPARE = 10  # This many times `top_k` relations are ranked, as repeats will be taken out.
GIVEN_OBJECTS = "given_objects"  # In `extras`: the model related these objects, and found none.


def ranked_length(top_k: int, min_score: float | None) -> int:
    """How far down the ranked list `choose_relations` reads, if it has no `confidence`."""
    return top_k if min_score == 0 else SPARE * max(top_k, TOP_K)


def choose_relations(
    candidates: Candidates,
    hierarchy: Hierarchy,
    *,
    detected: bool,
    top_k: int = TOP_K,
    min_score: float | None = None,
    confidence: float | None = None,
    calibration: Calibration | None = None,
    sure_scores: tuple[float, float] = (0.0, 0.0),
    verb_rate: float = 1.0,
    label_rate: float = 1.0,
    nms: float | None = None,
) -> SceneGraph:
    """The relations to report, the most telling first, with one predicate a pair and its parent.

    Args:
        detected: whether the model found the objects. Given ones all stay, in their order.
        top_k: the most relations to return.
        min_score: the lowest triplet score; by default, one that suits the model and the image.
            0 gives the plain ranked list, repeats and all.
        confidence: the share of the answers that are to be right, as `step_back` takes it.
        sure_scores: those from which the model's objects, and its triplets, are more than guesses.
            The first is 0 where the objects come from another detector.
        verb_rate, label_rate: as `step_down` and `as_true` take them.
        nms: the IoU of triplet NMS, for a model that detects an object many times.
    """
    nms = nms if detected else None
    if confidence is None:
        ranked = rank_triplets(candidates, top_k=ranked_length(top_k, min_score), nms=nms)
        graph = ranked if min_score == 0 else step_down(ranked, candidates, hierarchy, verb_rate)
        graph = hierarchy.add_parents(graph, candidates)
    else:  # Stepping back drops some pairs and raises others, so it comes before the cut.
        assert calibration is not None, "a confidence needs the model's calibration"
        ranked = rank_triplets(candidates, top_k=max(len(candidates.pairs), 1), nms=nms)
        graph = step_back(ranked, candidates, hierarchy, calibration, confidence)

    if min_score != 0:
        graph = as_true(distinct_things(graph, ranked) if detected else graph, label_rate)
    if min_score is None:
        sure_object, sure = sure_scores
        if detected and sure_object:
            graph = graph.select_objects(graph.scores >= sure_object)
        elif sure:  # Another detector's scores have their own scale, so only ours can be judged.
            chances = graph.predicate_scores
            graph, sure = graph.select_relations(chances >= default_floor(chances, sure)), 0
        graph = most_telling(graph, top_k, default_floor(graph.triplet_scores, sure))
    elif min_score:
        graph = most_telling(graph.select_relations(graph.triplet_scores >= min_score), top_k)
    else:
        graph = graph.select_relations(slice(top_k))

    # A model may stop scoring once the list is full, so the objects tell whether there was more.
    count = len(candidates.objects.labels)
    is_cut = len(graph.pairs) == top_k < min(FULL_LIST, count * (count - 1))
    graph = replace(graph, trimmed=min_score != 0 or confidence is not None or is_cut)
    if detected:
        return without_strays(graph)
    return replace(graph, extras=graph.extras | {GIVEN_OBJECTS: True})


def may_repeat_objects(graph: SceneGraph) -> bool:
    """Whether this is a detector's full ranked list, which names one thing several times."""
    is_full_list = not graph.trimmed and len(graph.pairs) >= FULL_LIST
    are_given = graph.extras.get(GIVEN_OBJECTS) or (graph.scores == 1).all()
    return bool(is_full_list and not are_given and (graph.predicate_scores != 1).any())
