"""No result stands for inputs that have changed since, and no file of the user's is moved."""

import json
import shutil
from itertools import chain
from pathlib import Path

import pytest
import torch
from tests.training.processes import TINY
from tests.training.runs import LAYOUT, PIXELS, results

from hier_sgg import Trainer, training
from hier_sgg.cli import main
from hier_sgg.data.splits import held_out_config
from hier_sgg.errors import InputError
from hier_sgg.files.digests import changes
from hier_sgg.training.fingerprint import run_fingerprint

SHORT = {"SOLVER.MAX_ITER": 1}


@pytest.fixture
def data(scenes, tmp_path):
    """Makes a copy of eight scenes, and gives its folder."""
    return lambda name: shutil.copytree(Path(scenes["test"]).parent, tmp_path / name)


def correct_a_box(folder):
    (path,) = folder.glob("*.jsonl")
    first, *rest = path.read_text().splitlines()
    record = json.loads(first)
    record["objects"][0]["box"][2] -= 1
    path.write_text("\n".join([json.dumps(record), *rest]))


def replace_a_photo(folder):
    shutil.copy(folder / "images/0001.png", folder / "images/0002.png")


def test_resume_takes_moved_data_and_refuses_changed_data(config, data):
    def resume(folder):
        cfg = config("run", SHORT | {"DATASETS.TRAIN": str(folder)}, PIXELS, TASK="predcls")
        trainer = Trainer(cfg)
        trainer.resume_or_load()
        return trainer

    resume(data("first")).train()
    assert resume(data("copy")).start_iter == 1
    for edit, cause in [(correct_a_box, "annotations"), (replace_a_photo, "photos")]:
        edit(folder := data(cause))
        with pytest.raises(InputError, match=f"resume: the {cause} of DATASETS.TRAIN changed"):
            resume(folder)


def test_a_run_without_fingerprint_or_records_resumes_in_its_own_colours(config):
    cfg = config(settings=SHORT | {"INPUT.FORMAT": "RGB"})
    training.train(cfg)
    folder = Path(cfg.OUTPUT_DIR)
    shutil.rmtree(folder / ".hier_sgg")
    checkpoint = torch.load(folder / "model_final.pth")
    del checkpoint["trainer"]["fingerprint"]
    torch.save(checkpoint, folder / "model_final.pth")
    training.train(config(settings={"SOLVER.MAX_ITER": 2, "INPUT.FORMAT": "BGR"}), resume=True)
    assert "FORMAT: RGB" in (folder / "config.yaml").read_text()
    assert torch.load(folder / "model_final.pth")["iteration"] == 1


def test_a_sweeps_fingerprint_follows_content_and_not_place(config, data, tmp_path):
    def fingerprint(name, edit=lambda _: None):
        for part in ("train", "test", "layouts"):
            data(f"{name}/{part}")
        root = tmp_path / name
        (root / "start.pth").write_text("weights")
        (root / "groups.json").write_text("{}")
        edit(root)
        sets = {key: str(root / key.lower()) for key in ("TRAIN", "TEST", "LAYOUTS")}
        files = {"WEIGHTS": f"{root}/start.pth", "HIERARCHY.FILE": f"{root}/groups.json"}
        return run_fingerprint(
            held_out_config(config(name, {"DATASETS": sets, "MODEL": files}, PIXELS))
        )

    edits = {
        "": lambda _: None,
        "MODEL.WEIGHTS": lambda root: (root / "start.pth").write_text("Weights"),
        "MODEL.HIERARCHY.FILE": lambda root: (root / "groups.json").write_text("[]"),
        "the annotations of DATASETS.LAYOUTS": lambda root: correct_a_box(root / "layouts"),
        "the photos of DATASETS.TRAIN": lambda root: replace_a_photo(root / "train"),
        "the photos of DATASETS.TEST": lambda root: replace_a_photo(root / "test"),
    }
    first = fingerprint("first")
    assert [changes(first, fingerprint(str(i), x)) for i, x in enumerate(edits.values())] == [
        *edits
    ]


def test_a_sweep_trains_again_for_other_layouts_and_says_what_it_trained_on(
    scenes, data, tmp_path, capsys
):
    layouts, output = data("layouts"), tmp_path / "sweep"
    sets = {"TRAIN": scenes["train"], "TEST": scenes["test"], "LAYOUTS": layouts}
    settings = TINY | SHORT | {f"DATASETS.{key}": value for key, value in sets.items()}
    line = ["sweep", LAYOUT, "--seeds", "1", "--output", str(output), "--set"]
    line += map(str, chain(*settings.items()))
    main(line)
    correct_a_box(layouts)
    main(line)
    assert (output / "hgfl_hgm/seed0/previous/1/curve.npz").exists()
    assert "hgfl_hgm: 8 of the 8 test images were trained on" in capsys.readouterr().out
    (output / "table.md").write_text("My notes")
    with pytest.raises(SystemExit, match=r"table\.md has changed"):
        main(line)


def test_the_result_says_how_many_test_images_were_trained_on(config, scenes, data, capsys):
    sets = {"TEST": scenes["test"], "LAYOUTS": str(data("layouts"))}
    cfg = config(settings=SHORT | {"DATASETS": sets})
    for run in (training.train, training.evaluate):
        run(cfg)
        assert results(cfg)["vg150"]["trained_on_images"] == 8
        assert "8 of the 8 test images were trained on" in capsys.readouterr().out
    cfg.DATASETS.TRAIN = cfg.DATASETS.VAL = cfg.DATASETS.TEST  # As earlier releases allowed.
    cfg.DATASETS.LAYOUTS = ()
    training.evaluate(cfg)
    assert results(cfg)["vg150"]["trained_on_images"] == 8


@pytest.mark.parametrize("key", ["TRAIN", "VAL", "TEST"])
def test_a_set_without_its_photos_is_refused_before_training(key, config, data):
    shutil.rmtree((folder := data("bare")) / "images")
    with pytest.raises(InputError, match=f"DATASETS.{key}: 8 of the 8 photos of .* are missing"):
        Trainer(config("run", {f"DATASETS.{key}": str(folder)}, PIXELS))


@pytest.mark.parametrize("name", ["config.yaml", "log.txt", "inference/results.json"])
def test_a_file_of_the_users_is_moved_only_by_force(name, config):
    cfg = config(settings=SHORT)
    folder = Path(cfg.OUTPUT_DIR)
    (folder / "inference").mkdir(parents=True)
    for own in (name, "inference/serve.py", "model_2.pth"):
        (folder / own).write_text("SEED: 3")
    for resume in (False, True):
        with pytest.raises(InputError, match=f"{name} is not on record"):
            training.train(cfg, resume)
    assert (folder / name).read_text() == "SEED: 3"
    training.train(cfg, force=True)
    assert [x for x in (folder / "previous").rglob("*") if x.is_file()] == [
        folder / "previous/1" / name
    ]
    assert (folder / "model_2.pth").exists()
