import ast
import json
import runpy
import shutil
import sys

import pytest
from tests.conftest import ROOT

from hier_sgg.cli import main


def figures(folder):
    return json.loads((folder / "inference/results.json").read_text())


def test_a_short_run_learns_and_leaves_its_files(trained_run):
    assert figures(trained_run)["vg150"]["R@50"] > 20
    logged = [json.loads(line) for line in (trained_run / "metrics.json").read_text().splitlines()]
    assert any("vg150/R@20" in line for line in logged)
    assert (trained_run / "config.yaml").exists()
    assert list(trained_run.glob("events.out.tfevents.*"))
    assert len(list((trained_run / "inference/visualizations").glob("*.jpg"))) == 3


@pytest.mark.parametrize("protocol", ["vg150", "fnet"])
def test_the_saved_predictions_give_exactly_the_runs_figures(trained_run, scenes, protocol, capsys):
    predictions = str(trained_run / "inference/predictions.jsonl")
    files = ["--ground-truth", scenes["test"], "--predictions", predictions]
    assert main(["evaluate", *files, "--protocol", protocol, "--json"]) == 0
    again, own = json.loads(capsys.readouterr().out), figures(trained_run)[protocol]
    keys = [key for key in again if key.split("@")[0] in ("R", "mR", "ng-R", "SGGen", "PredDet")]
    assert len(keys) >= 4
    assert {key: again[key] for key in keys} == {key: own[key] for key in keys}


def test_eval_only_repeats_the_figures_without_early_stopping(trained_run, tmp_path, capsys):
    folder = shutil.copytree(trained_run, tmp_path / "moved")
    settings = ["OUTPUT_DIR", str(folder), "TEST.EARLY_STOP", "false"]
    assert (
        main(["train", "--config-file", str(folder / "config.yaml"), "--eval-only", *settings]) == 0
    )
    assert figures(folder) == figures(trained_run)
    printed = capsys.readouterr().out
    assert f"{figures(folder)['vg150']['mR@20']:.2f}" in printed
    assert str(folder / "inference/visualizations") in printed


def test_a_detecting_model_can_be_scored_on_given_boxes(trained_run, tmp_path):
    settings = ["OUTPUT_DIR", str(tmp_path), "MODEL.ROI_RELATION_HEAD.TASK", "predcls"]
    settings += ["MODEL.WEIGHTS", str(trained_run / "model_final.safetensors")]
    main(["train", "--config-file", str(trained_run / "config.yaml"), "--eval-only", *settings])
    assert figures(tmp_path)["vg150"]["R@50"] > figures(trained_run)["vg150"]["R@50"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["DATASETS.TRAIN", "vg150_trian"], "Did you mean 'vg150_train'"),
        (["--eval-only"], "name a model with MODEL.WEIGHTS"),
        (["TEST.PROTOCOLS", "VG150"], "TEST.PROTOCOLS is 'VG150'"),
        (["MODEL.DEVICE", "cuda:99"], "'cuda:99' cannot be used here"),
        (["MODEL.BACKBONE.NAME", "resnet50"], "must be one of .*build_timm_backbone"),
        (["SOLVER.MAX_ITER", "0"], "MAX_ITER must be 1 or more"),
        (["SOLVER.BASE_LR", "None"], "BASE_LR must be of type float"),
        (["DATASETS.TRAIN", "2024"], "2024 is not a file"),
        (["--num-gpus", "99999"], "--num-gpus is 99999"),
        (["--num-machines", "2"], "need --dist-url"),
        (["--machine-rank", "1"], "--machine-rank below --num-machines"),
        (["DATASETS.TRAIN", "shapes_trian"], "Did you mean 'shapes_train'"),
        (["DATASETS.TRAIN", str(ROOT / "steup.py")], "Did you mean 'setup.py'"),
        (["SOLVER.MAXITER", "5"], "Did you mean 'SOLVER.MAX_ITER'"),
    ],
)
def test_bad_input_is_a_message_and_writes_nothing(arguments, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        main(["train", "--config-file", "quickstart.yaml", *arguments, "OUTPUT_DIR", str(tmp_path)])
    assert not list(tmp_path.iterdir())


def test_detectron2s_own_trainer_trains_and_scores_the_head(scenes, tmp_path, monkeypatch, capsys):
    settings = {
        "DATASETS.TRAIN": scenes["train"],
        "DATASETS.TEST": scenes["test"],
        "MODEL.ROI_RELATION_HEAD.TASK": "predcls",
        "SOLVER.MAX_ITER": 100,
        "SOLVER.WARMUP_ITERS": 5,
        "SOLVER.BASE_LR": 0.03,
        "INPUT.MIN_SIZE_TRAIN": 48,
        "INPUT.MIN_SIZE_TEST": 48,
        "OUTPUT_DIR": tmp_path,
    }
    monkeypatch.setattr(
        sys, "argv", ["", "quickstart.yaml", *(str(x) for y in settings.items() for x in y)]
    )
    runpy.run_path(str(ROOT / "tools/plain_detectron2.py"))
    assert (
        ast.literal_eval(capsys.readouterr().out.splitlines()[-1])["vg150"]["R@50"] > 30
    )  # Chance is 8.


def test_eval_only_scores_a_tuned_runs_own_model_and_refuses_other_settings(
    trained_run, tmp_path, capsys
):
    start = ["MODEL.WEIGHTS", str(trained_run / "model_final.safetensors"), "SOLVER.MAX_ITER", "2"]
    main(
        [
            "train",
            "--config-file",
            str(trained_run / "config.yaml"),
            *start,
            "OUTPUT_DIR",
            str(tmp_path),
        ]
    )
    again = ["train", "--config-file", str(tmp_path / "config.yaml"), "--eval-only"]
    capsys.readouterr()
    main(again)
    assert capsys.readouterr().out.endswith(f"{tmp_path / 'model_final.safetensors'}\n")
    with pytest.raises(SystemExit, match=r"trained with .*HGM_POOLING 'max', not 'mean'"):
        main([*again, "MODEL.ROI_RELATION_HEAD.HGM_POOLING", "mean"])


@pytest.mark.parametrize("flag", ["--resume", "--eval-only"])
def test_the_config_in_an_output_folder_cannot_run_code(flag, tmp_path):
    (tmp_path / "model_final.safetensors").touch()
    (tmp_path / "config.yaml").write_text(f"SEED: !!python/object/apply:os.mkdir [{tmp_path}/ran]")
    with pytest.raises(SystemExit, match=r"config\.yaml is not a config of plain values"):
        main(["train", "--config-file", "quickstart.yaml", flag, "OUTPUT_DIR", str(tmp_path)])
    assert not (tmp_path / "ran").exists()


def test_a_fine_tuning_line_with_eval_only_scores_the_tuned_model(trained_run, tmp_path, capsys):
    line = ["--config-file", str(trained_run / "config.yaml"), "MODEL.WEIGHTS", str(trained_run)]
    line += ["SOLVER.MAX_ITER", "1", "TEST.EVAL_PERIOD", "0", "OUTPUT_DIR", str(tmp_path)]
    assert main(["train", *line]) == 0
    capsys.readouterr()
    assert main(["train", "--eval-only", *line]) == 0
    assert str(tmp_path / "model_final.safetensors") in capsys.readouterr().out
