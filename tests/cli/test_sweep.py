import filecmp
import json
from itertools import chain
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pytest
from tests.training.processes import TINY

from hier_sgg.annotations import open_dataset
from hier_sgg.cli import main
from hier_sgg.metrics.curves import TAUS
from hier_sgg.modeling import SceneGraphRCNN
from hier_sgg.training import Trainer
from hier_sgg.training.sweep import sweep as run_sweep


def settings(scenes, more):
    data = {"DATASETS.TRAIN": scenes["train"], "DATASETS.TEST": scenes["test"]}
    return [*map(str, chain(*(TINY | {"TEST.EVAL_PERIOD": 0} | data | more).items()))]


@pytest.fixture
def sweep(scenes, tmp_path, capsys):
    def sweep(steps=6, seeds="2"):
        configs = ["study/baseline.yaml", "study/hgfl_hgm.yaml", "--seeds", seeds]
        short = settings(scenes, {"SOLVER.MAX_ITER": steps})
        main(["sweep", *configs, "--output", str(tmp_path), "--set", *short])
        return capsys.readouterr().out

    return sweep


def test_a_sweep_resumes_and_its_table_has_the_runs_figures(sweep, tmp_path, monkeypatch):
    steps, run_step = [], Trainer.run_step

    def counted(self):
        steps.append(self.iter)
        if len(steps) == 10:
            raise KeyboardInterrupt
        run_step(self)

    monkeypatch.setattr(Trainer, "run_step", counted)
    with pytest.raises(SystemExit, match="130"):
        sweep()
    printed = sweep()
    assert steps == [*range(6), *range(4), *range(2, 6), *range(6), *range(6)]
    assert printed == (tmp_path / "table.md").read_text() == sweep()
    assert len(steps) == 26

    runs = [json.loads(x.read_text()) for x in tmp_path.glob("hgfl_hgm/*/inference/results.json")]
    for key in ("R@50", "mR@50"):
        values = [run["vg150"][key] for run in runs]
        assert f"| {mean(values):.2f} ± {stdev(values):.2f} |" in printed.splitlines()[-1]

    sweep(steps=1, seeds="1")  # Other settings are another run, and the first is kept.
    assert steps[26:] == [0] * 2
    assert (tmp_path / "baseline/seed0/previous/1/curve.npz").exists()


@pytest.mark.parametrize("given_related", ["false", "true"])
def test_one_pass_gives_the_curve_and_the_figures_of_an_adjusted_model(
    scenes, tmp_path, monkeypatch, given_related
):
    seen, inference = [], SceneGraphRCNN.inference

    def counted(self, inputs, *task):
        seen.append(inputs["file_name"])
        return inference(self, inputs, *task)

    monkeypatch.setattr(SceneGraphRCNN, "inference", counted)
    more = {"SOLVER.MAX_ITER": 4, "TEST.GIVEN_RELATED": given_related}
    more["MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT"] = 0.5
    output = ["--seeds", "1", "--output", str(tmp_path)]
    main(["sweep", "study/baseline.yaml", *output, "--set", *settings(scenes, more)])
    assert len([name for name in seen if name.startswith(str(Path(scenes["test"]).parent))]) == 8

    run = tmp_path / "baseline/seed0"
    figures = json.loads((run / "inference/results.json").read_text())
    if given_related == "false":
        point = np.load(run / "curve.npz")["curve"][0, TAUS.index(0.5)]
        assert point == pytest.approx([figures["vg150"]["R@50"], figures["vg150"]["mR@50"]])
    main(["train", "--config-file", str(run / "config.yaml"), "--eval-only"])
    assert json.loads((run / "inference/results.json").read_text()) == figures


def test_without_a_test_set_the_curve_is_of_the_validation_data(scenes, tmp_path):
    def curve(test):
        more = {"DATASETS.VAL": scenes["test"], "DATASETS.TEST": test, "SOLVER.MAX_ITER": 2}
        return run_sweep(["study/baseline.yaml"], 1, tmp_path, settings(scenes, more))[0].curves

    np.testing.assert_array_equal(curve(()), curve(scenes["test"]))


def test_a_model_that_answers_in_some_of_its_words_has_a_curve_and_its_own_figures(
    scenes, tmp_path
):
    words = open_dataset(scenes["train"]).vocabulary.predicates[:0:-1]
    more = {"SOLVER.MAX_ITER": 2, "TEST.PREDICATES": words}
    more["MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT"] = 0.5
    run_sweep(["study/baseline.yaml"], 1, tmp_path, settings(scenes, more))
    alone = settings(scenes, more | {"OUTPUT_DIR": tmp_path / "alone"})
    main(["train", "--config-file", "study/baseline.yaml", *alone])
    files = (tmp_path / run / "inference/predictions.jsonl" for run in ("baseline/seed0", "alone"))
    assert filecmp.cmp(*files, shallow=False)


def test_a_run_from_before_a_setting_existed_is_kept(scenes, tmp_path):
    def run(more):
        run_sweep(["study/baseline.yaml"], 1, tmp_path, settings(scenes, more), force=True)
        return (tmp_path / "baseline/seed0/previous").exists()

    run(short := {"SOLVER.MAX_ITER": 1})
    inputs = json.loads((path := tmp_path / "baseline/seed0/sweep.yaml").read_text())
    del inputs["DATALOADER.DROP_RATE"]
    path.write_text(json.dumps(inputs | {"MODEL.ROI_RELATION_HEAD.LOGIT_ADJUSTMENT": "0.0"}))
    assert not run(short)
    assert run(short | {"DATALOADER.DROP_RATE": 0.5})
