from dataclasses import replace

import numpy as np
import pytest
import torch
from tests.conftest import ROOT

from hier_sgg.reasoning.adam import Adam
from hier_sgg.reasoning.models import MODELS
from hier_sgg.reasoning.questions import make_questions
from hier_sgg.reasoning.recipe import MODEL_NAMES, Recipe
from hier_sgg.reasoning.table import generate_table
from hier_sgg.reasoning.training import accuracy, train

TABLE = generate_table(attributes=6, classes=4)
TRAINING, TEST = make_questions(TABLE, 3000, set_size=10)


def test_adam_takes_the_steps_of_pytorchs():
    torch.manual_seed(0)
    ours = torch.randn(4, 3, requires_grad=True)
    theirs, target = ours.detach().clone().requires_grad_(), torch.randn(3, 4)
    adam, reference = Adam([ours]), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        adam.step((target * ours.T).sum().square(), 0.1)
        reference.zero_grad()
        (target * theirs.T).sum().square().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def trained_accuracy(name):
    *_, last = train(TABLE, TRAINING, Recipe(name, 30 if name == "fdhrn" else 10, anneal=True))
    return accuracy(last.model, TEST)


@pytest.fixture(scope="module")
def blind():
    return trained_accuracy("question")


def test_the_blind_model_is_at_chance(blind):
    assert blind == pytest.approx(100 / 3, abs=0.1)


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"question"}))
def test_every_model_beats_the_blind_one(name, blind):
    # Among 1,500 questions, luck is worth about a point.
    assert trained_accuracy(name) > blind + (45 if name == "task" else 5)


def test_the_task_model_knows_nothing_before_training():
    torch.manual_seed(0)
    assert accuracy(MODELS["task"](TABLE, 8, True), TEST) < 45


def test_task_categories_are_the_combinations_of_the_attributes_asked():
    questions = TEST[:50]
    found = MODELS["task"](TABLE, 8, True).categorize(questions).argmax(-1).numpy()
    for members, asked, chosen in zip(questions.members, questions.asked, found, strict=True):
        codes = TABLE.values[members][:, asked] @ [1, 2, 4]
        assert np.array_equal(chosen[:, None] == chosen, codes[:, None] == codes)


def test_the_floor_sees_no_rows():
    model = MODELS["question"](TABLE, 8, False)
    other_rows = replace(TEST, members=TRAINING.members)
    assert torch.equal(model(*model.prepare(TEST)), model(*model.prepare(other_rows)))


def test_schrn_categorizes_rows_that_have_no_class():
    table = generate_table()
    half = replace(table, classes=np.where(np.arange(100) % 2, -1, table.classes))
    model = next(train(half, TRAINING[:64], Recipe("schrn"))).model
    found = model.categorize(TEST).argmax(-1).numpy()
    assert np.mean((found == table.classes[TEST.members])[TEST.members % 2 == 1]) > 0.75


def test_a_seed_fixes_the_run_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (
        [epoch.loss for epoch in train(TABLE, TRAINING[:128], Recipe("fdhrn", 2, seed=seed))]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_experiments_report_what_separate_runs_give(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from benchmarks.reasoning import Experiments, draw_figure5

    experiments = Experiments(TABLE, seeds=1, epochs=2, questions=60)
    rows = {(row.name, row.epochs): row for row in experiments.table1(4, 1)}
    training, test = make_questions(TABLE, 60)
    for epochs in (2, 4):
        *_, last = train(TABLE, training, Recipe("uchrn", epochs))
        assert rows["UCHRN", epochs].accuracy == accuracy(last.model, test)
    shares = [(row.share, row.epochs) for row in experiments.efficiency() if row.name == "RN"]
    assert shares == [(0.1, 2), (0.1, 20), (0.3, 2), (0.3, 7), (1.0, 2)]
    draw_figure5(list(experiments.figure5()), tmp_path / "figure.svg")
    assert "Question only" in (tmp_path / "figure.svg").read_text()


def test_every_model_is_offered():
    assert tuple(MODELS) == MODEL_NAMES
