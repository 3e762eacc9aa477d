import json
from dataclasses import asdict

import numpy as np
import pytest

from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Calibration, Hierarchy, step_back
from hier_sgg.structures import Candidates, SceneGraph, Vocabulary, read_jsonl, write_jsonl

PREDICATES = ("on", "sit on", "under", "below", "eat")
HIERARCHY = Hierarchy(
    {"top": ["on", "sit on"], "bottom": ["under", "below"], "act": ["eat"]}, PREDICATES
)
VOCABULARY = Vocabulary(("cat",), PREDICATES)


def simulate(count, sharpness, seed):
    """Scores that are too sure by `sharpness` and allow for unrelated pairs, and the truth."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.full(5, 0.4), count)
    scores = chances**sharpness
    scores *= rng.uniform(0.01, 1, (count, 1)) / scores.sum(1, keepdims=True)
    return scores.astype(np.float32), rng.multinomial(1, chances) > 0


@pytest.mark.parametrize("sharpness", [0.5, 1, 2.5])
def test_350_pairs_give_the_chance_of_being_right(sharpness):
    scores, truth = simulate(20_000, sharpness, seed=99)
    best = scores.argmax(1)
    siblings = HIERARCHY.parent_index == HIERARCHY.parent_index[best, None]
    right = truth[np.arange(len(best)), best], (truth & siblings).any(1)
    errors = []
    for seed in range(10):
        calibration = Calibration.fit(*simulate(350, sharpness, seed), HIERARCHY)
        fine, parent = calibration.chances(scores, best, HIERARCHY)
        assert (parent >= fine).all()
        for chance, is_right in zip((fine, parent), right, strict=True):
            for third in np.array_split(chance.argsort(), 3):
                errors.append(abs(chance[third].mean() - is_right[third].mean()))
    assert np.mean(errors) < 0.035


def test_a_few_lucky_pairs_do_not_make_it_certain():
    scores = np.tile([0.5, 0.2, 0.1, 0.1, 0.1], (3, 1))
    calibration = Calibration.fit(scores, scores == 0.5, HIERARCHY)
    assert 0.5 < calibration.chances(scores, np.zeros(3, int), HIERARCHY)[0][0] < 0.7


def test_no_usable_pairs_give_the_identity():
    scores = np.array([[0.0] * 5, [np.nan] * 5])
    assert Calibration.fit(scores, np.ones((2, 5), bool), HIERARCHY) == Calibration()


def test_survives_json():
    calibration = Calibration.fit(*simulate(50, 2, 0), HIERARCHY)
    assert Calibration(**json.loads(json.dumps(asdict(calibration)))) == calibration


def stepped(scores, confidence, calibration=None):
    scores = np.array(scores, np.float32).reshape(-1, 5)
    pairs = np.array([[0, i + 1] for i in range(len(scores))], int).reshape(-1, 2)
    objects = VOCABULARY, "a.jpg", [[0, 0, 1, 1]] * (len(scores) + 1), [0] * (len(scores) + 1)
    relations = np.column_stack([pairs, scores.argmax(1)])
    graph = SceneGraph.build(*objects, relations, predicate_scores=scores.max(1))
    candidates = Candidates(SceneGraph.build(*objects), pairs, scores)
    return step_back(graph, candidates, HIERARCHY, calibration or Calibration(), confidence)


SCORES = [
    [0.01, 0.47, 0.01, 0.0, 0.01],  # Sure of "sit on", if the pair is related at all.
    [0.0, 0.05, 0.45, 0.4, 0.0],  # Sure only of "bottom".
    [0.4, 0.0, 0.3, 0.0, 0.3],  # Not sure.
]


def test_keeps_steps_back_or_drops(tmp_path):
    write_jsonl(tmp_path / "p.jsonl", [stepped(SCORES, 0.8)], VOCABULARY)
    (graph,) = read_jsonl(tmp_path / "p.jsonl")
    assert graph.predicate_names == ["bottom", "sit on"]
    assert graph.predicates.tolist() == [-1, 1]
    assert graph.pairs.tolist() == [[0, 2], [0, 1]]
    assert graph.predicate_scores == pytest.approx([0.85, 0.47])
    assert graph.parent_scores == pytest.approx([0.85, 0.48])


def test_the_calibration_decides():
    assert stepped(SCORES, 0.8, Calibration(fine_bias=-3)).predicate_names == ["bottom", "top"]


def test_an_only_child_gains_nothing_by_stepping_back():
    assert stepped([[0.2, 0, 0.2, 0, 0.6]], 0.8, Calibration(parent_bias=5)).predicate_names == []


def test_a_released_calibration_asks_the_chance_of_each_answer():
    stored = '{"fine_slope": 1, "fine_bias": 0, "parent_slope": 1, "parent_bias": 0, "pairs": 342}'
    calibration = Calibration(**json.loads(stored))
    assert stepped(SCORES, 0.8, calibration).predicate_names == ["bottom", "sit on"]
    assert stepped(SCORES, 0.95, calibration).predicate_names == ["top"]


def test_thresholds_are_looked_up_for_the_next_higher_percent():
    calibration = Calibration(thresholds=((0.0, 0.0),) * 57 + ((0.57, 0.0), (0.58, 0.5)))
    assert stepped(SCORES, 0.56, calibration).predicate_names == ["sit on", "under", "on"]
    assert stepped(SCORES, 0.57, calibration).predicate_names == ["bottom", "sit on", "top"]
    assert stepped(SCORES, 0.571, calibration).predicate_names == ["bottom", "sit on"]
    assert stepped(SCORES, 0.59, calibration).predicate_names == []
    assert calibration.highest_confidence == 0.58
    assert stepped([[0.3, 0, 0.3, 0, 0.4]], 0.57, calibration).predicates.tolist() == [4]


def test_limits():
    assert stepped(SCORES, 0).predicate_names == ["sit on", "under", "on"]
    assert stepped(SCORES, 1).predicate_names == []
    assert stepped([], 0.5).predicate_names == []
    with pytest.raises(InputError, match="between 0 and 1"):
        stepped(SCORES, 85)
