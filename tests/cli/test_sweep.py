import json
from statistics import mean, stdev

import pytest

from hier_sgg.cli import main
from hier_sgg.engine import Trainer


@pytest.fixture
def sweep(scenes, tmp_path, capsys):
    def sweep(steps=6):
        configs = ["study/baseline.yaml", "study/hgfl_hgm.yaml", "--seeds", "2"]
        data = ["DATASETS.TRAIN", scenes["train"], "DATASETS.TEST", scenes["test"]]
        short = [
            "SOLVER.MAX_ITER",
            str(steps),
            "SOLVER.CHECKPOINT_PERIOD",
            "2",
            "TEST.NUM_PICTURES",
            "0",
        ]
        main(
            [
                "sweep",
                *configs,
                "--output",
                str(tmp_path),
                "--set",
                *data,
                *short,
                "SOLVER.IMS_PER_BATCH",
                "2",
            ]
        )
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
    with pytest.raises(KeyboardInterrupt):
        sweep()
    printed = sweep()
    assert steps == [*range(6), *range(4), *range(2, 6), *range(6), *range(6)]
    assert printed == (tmp_path / "table.md").read_text() == sweep()
    assert len(steps) == 26

    runs = [json.loads(x.read_text()) for x in tmp_path.glob("hgfl_hgm/*/inference/results.json")]
    for key in ("R@50", "mR@50"):
        values = [run["vg150"][key] for run in runs]
        assert f"| {mean(values):.2f} ± {stdev(values):.2f} |" in printed.splitlines()[-1]

    sweep(steps=1)  # Other settings are another run, and the first is kept.
    assert steps[26:] == [0] * 4
    assert (tmp_path / "baseline/seed0/previous/1/curve.npz").exists()
