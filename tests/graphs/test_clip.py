import gc

import numpy as np
import pytest
from tests.graphs.clips import HIERARCHY, box, candidates, objects

from hier_sgg.errors import InputError
from hier_sgg.graphs import Clip, choose_relations
from hier_sgg.graphs.tracks import Track
from hier_sgg.hierarchy import Calibration
from hier_sgg.structures import read_jsonl, write_jsonl
from hier_sgg.visualization import select
from hier_sgg.visualization.canvas import object_label

RIDER = objects(("person", box(50, 20)), ("horse", box(50, 90)))
SURE = {"detected": True, "sure_scores": (0.3, 0.1)}


def run(frames, step=1.0, clip=None, **options):
    clip, options = clip or Clip(), SURE | options
    return [clip.choose(n * step, None, x, HIERARCHY, **options) for n, x in enumerate(frames)]


def test_names_and_colours_stay_when_people_change_sides_or_leave(tmp_path):
    frames = []
    for n in range(40):
        people = [("person", box(200 - 5 * n, 0)), ("person", box(5 * n, 150))][: 1 + (n < 35)]
        frames.append(candidates(objects(("horse", box(260)), *people), (1, "riding", 0, 0.9)))
    graphs = run(frames, 0.04)
    write_jsonl(tmp_path / "a.jsonl", graphs, RIDER.vocabulary)
    graphs = list(read_jsonl(tmp_path / "a.jsonl"))
    assert {tuple(graph.to_sentences()) for graph in graphs} == {("person 2 riding horse",)}
    assert {tuple(graph.tracks[:2]) for graph in graphs} == {(3, 2)}
    labels = [object_label(x, i) for g in graphs for i, x in enumerate(select(g).nodes)]
    assert len({(label.text.string, label.fill) for label in labels}) == 3


def test_an_object_that_the_short_graph_leaves_out_keeps_its_track():
    frames = [objects(("horse", box(50), score)) for score in (0.9, *[0.05] * 6, 0.9)]
    assert [graph.tracks for graph in run(map(candidates, frames))] == [[1], *[[]] * 6, [1]]


def test_a_second_of_a_kind_is_numbered_and_the_first_keeps_its_name():
    frames = objects(("horse", box(200))), objects(("horse", box(0, 0)), ("horse", box(200)))
    assert run(map(candidates, frames))[1].object_names == ["horse 2", "horse"]


def test_scores_are_means_over_time_whatever_the_rate():
    chances = [0.8, 0.2, 0.6]
    frames = [candidates(RIDER, (0, "riding", 1, chance)) for chance in chances]
    for step in (0.04, 1):
        past = np.exp(-step / 0.5)
        mean = np.dot(chances, [past**2, past * (1 - past), 1 - past])
        last = run(frames, step)[-1]
        assert last.predicate_scores == pytest.approx([mean])
        assert last.parent_scores == pytest.approx([mean])
        assert last.scores == pytest.approx([0.9, 0.9])


def test_predicates_that_are_level_do_not_take_turns_but_a_real_change_comes_through():
    chances = [(0.4, 0.35), (0.35, 0.4)] * 2 + [(0.05, 0.8)]
    frames = [candidates(RIDER, (0, "riding", 1, a), (0, "near", 1, b)) for a, b in chances]
    alone = [choose_relations(x, HIERARCHY, **SURE).predicate_names[0] for x in frames]
    assert alone == ["riding", "near", "riding", "near", "near"]
    assert [graph.predicate_names for graph in run(frames)] == [["riding"]] * 4 + [["near"]]


def test_a_relation_of_one_frame_in_25_is_not_reported():
    frames = [candidates(RIDER, (0, "riding", 1, 0.3 * (n == 5))) for n in range(10)]
    assert len(choose_relations(frames[5], HIERARCHY, **SURE).pairs) == 1
    assert not any(len(graph.pairs) for graph in run(frames, 0.04))


def test_a_threshold_of_the_users_own_is_kept_to():
    frames = [candidates(RIDER, (0, "riding", 1, chance)) for chance in (0.9, 0.5)]
    assert [len(graph.pairs) for graph in run(frames, min_score=0.6)] == [1, 0]
    frames = [candidates(RIDER, (0, "riding", 1, a), (0, "near", 1, 1 - a)) for a in (0.9, 0.5)]
    graphs = run(frames, confidence=0.8, calibration=Calibration())
    assert [len(graph.pairs) for graph in graphs] == [1, 0]


def test_the_list_for_scoring_only_gains_tracks():
    names, rng = ["shirt", "jacket", "shirt"], np.random.default_rng(0)
    frames = [objects((name, box(50)), (name, box(52), 0.5), ("horse", box(9))) for name in names]
    frames = [candidates(graph, (0, "near", 2, rng.random())) for graph in frames]
    options = {"top_k": 100, "min_score": 0}
    for graph, frame in zip(run(frames, **options), frames, strict=True):
        assert len(set(graph.tracks) - {None}) == 3
        graph.object_columns.clear()
        assert graph.to_json() == choose_relations(frame, HIERARCHY, **SURE, **options).to_json()


def test_given_tracks_are_kept_and_the_other_boxes_get_numbers_of_their_own():
    def frame(*tracks):
        people = [("person", box(x)) for x in (0, 100, 200)]
        return candidates(objects(*people, object_columns={"track": tracks}))

    graphs = run([frame(0, None, 5), frame(5, None, 7)], clip=Clip(7), detected=False)
    assert [graph.tracks for graph in graphs] == [[0, 8, 5], [5, 8, 7]]
    assert graphs[0].object_names == ["person 0", "person 8", "person 5"]
    graphs = run([frame(None, None, None), frame(None, None, 1)], detected=False)
    assert [graph.tracks for graph in graphs] == [[1, 2, 3], [4, 2, 1]]


def test_what_has_left_is_forgotten():
    clip, before = Clip(), sum(type(x) is Track for x in gc.get_objects())
    visit = [candidates(RIDER, (0, "riding", 1, 0.9)), *[candidates(objects())] * 4]
    assert run(visit * 20, clip=clip)[-5].object_names == ["person 20", "horse 20"]
    assert sum(type(x) is Track for x in gc.get_objects()) <= before + 2


def test_time_does_not_run_backwards():
    with pytest.raises(InputError, match="times must rise"):
        run([candidates(RIDER)] * 2, step=-1)
