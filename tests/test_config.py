import json
from pathlib import Path

import detectron2
import pytest

from hier_sgg.config import default_config, flatten, load_config
from hier_sgg.errors import InputError


def test_overrides_as_people_type_them():
    typed = "DATASETS.TRAIN a/b DATASETS.TEST ('c','d') SOLVER.BASE_LR 1 SOLVER.GAMMA 1e-2"
    cfg = load_config("quickstart.yaml", f"{typed} SOLVER.NESTEROV true OUTPUT_DIR 007".split())
    assert (cfg.DATASETS.TRAIN, cfg.DATASETS.TEST) == (("a/b",), ("c", "d"))
    assert (cfg.SOLVER.BASE_LR, cfg.SOLVER.GAMMA, cfg.SOLVER.NESTEROV) == (1.0, 0.01, True)
    assert cfg.OUTPUT_DIR == "007"


def test_names_in_a_list_need_no_quotes():
    typed = ["DATASETS.ALIKE", "[[cup, wine glass, no]]", "DATASETS.TEST", "[2026] photos"]
    data = load_config("quickstart.yaml", typed).DATASETS
    assert (data.ALIKE, data.TEST) == ([["cup", "wine glass", "no"]], ("[2026] photos",))


def test_a_dumped_config_reads_back_with_a_bom_and_crlf(tmp_path):
    cfg = load_config("paper/table6/msdn_hgfl_hgm.yaml")
    cfg.MODEL.DATA.PREDICATES = ["on", "no", "1", "über"]
    (tmp_path / "a.yaml").write_text(cfg.dump(), encoding="utf-8-sig", newline="\r\n")
    assert json.dumps(load_config(tmp_path / "a.yaml")) == json.dumps(cfg)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["SOLVER.MAX_ITERS", "5"], "no setting SOLVER.MAX_ITERS. Did you mean 'SOLVER.MAX_ITER'"),
        (["SOLVER.MAX_ITER", "many"], "SOLVER.MAX_ITER must be of type int, not 'many'"),
        (["SOLVER.MAX_ITER"], "KEY VALUE pairs"),
    ],
)
def test_a_bad_override_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        load_config("quickstart.yaml", overrides)


def test_a_config_cannot_run_code(tmp_path):
    (tmp_path / "base.yaml").write_text(f"SEED: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    (tmp_path / "a.yaml").write_text("_BASE_: base.yaml")
    with pytest.raises(InputError, match="not a YAML config of plain values"):
        load_config(tmp_path / "a.yaml")
    assert not (tmp_path / "ran").exists()


def written(folder, text, base=""):
    (folder / "base.yaml").write_text(base)
    (folder / "a.yaml").write_text(text)
    return folder / "a.yaml"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (
            "SOLVER:\n  GAMMA: 0.3\nSEED: 4\nSOLVER:\n  MAX_ITER: 1e3",
            {"SOLVER.GAMMA": 0.3, "SOLVER.MAX_ITER": 1000},
        ),
        ("OUTPUT_DIR: ~/run", {"OUTPUT_DIR": str(Path.home() / "run")}),
        ("OUTPUT_DIR: 2027-01-02", {"OUTPUT_DIR": "2027-01-02"}),
        ("_BASE_: base.yaml\nDATASETS:\n  VAL:\nSOLVER:", {"DATASETS.VAL": (), "SEED": 5}),
        ("_BASE_: [base.yaml]\nDATASETS: {VAL: None}", {"DATASETS.VAL": ()}),
        ("DATASETS:\n  VAL: (a, 1.10)\n  TEST: [007]", {"DATASETS.VAL": ("a", "1.10")}),
        ("DATASETS: {ALIKE: [[on, no]]}", {"DATASETS.ALIKE": [["on", "no"]]}),
        ("SOLVER: {NESTEROV: yes, GAMMA: 3e-2}", {"SOLVER.NESTEROV": True, "SOLVER.GAMMA": 0.03}),
        ("INPUT: {MIN_SIZE_TRAIN: 64}", {"INPUT.MIN_SIZE_TRAIN": (64,)}),
        (
            "MODEL:\n  ROI_BOX_HEAD: &a {CONV_DIM: 8, NUM_CONV: 2}\n"
            "  ROI_MASK_HEAD: {<<: *a, NUM_CONV: 3}",
            {"MODEL.ROI_MASK_HEAD.CONV_DIM": 8, "MODEL.ROI_MASK_HEAD.NUM_CONV": 3},
        ),
        ("# Nothing yet.", {"SOLVER.GAMMA": 0.1}),
    ],
)
def test_a_file_means_what_was_meant(text, meaning, tmp_path):
    cfg = load_config(written(tmp_path, text, "SEED: 5\nDATASETS: {VAL: x}"))
    assert {key: flatten(cfg)[key] for key in meaning} == meaning
    cfg.dump()  # Every value is of a plain type.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SOLVER: {GAMMA: 1}\nSOLVER: {GAMMA: 2}", "line 2: SOLVER.GAMMA is set twice"),
        ("_BASE_: a.yaml", "is its own _BASE_"),
        ("_BASE_: gone.yaml", "its _BASE_ gone.yaml is not there"),
        ("_BASE_: base.yaml\nINPUT: {FORMAT: RGB}", "base.yaml: INPUT is a section"),
        ("- SEED", "must have lines of KEY: VALUE"),
        ("SOLVER:\n\tGAMMA: 1", "line 2 is not valid YAML"),
        ("solver: {gamma: 1}", "Did you mean 'SOLVER.GAMMA'"),
        ("SOLVER:\n  GAMMA: 0,5", "GAMMA must be of type float"),
        ("SOLVER:\n  GAMMA:", "GAMMA must be of type float"),
        ("SOLVER: {STEPS: [1, end]}", "STEPS must be a list like"),
        ("OUTPUT_DIR: ~", "OUTPUT_DIR is empty"),
        ("SEED: &a [*a]", "contains itself"),
    ],
)
def test_a_file_without_a_clear_meaning_gets_one_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message) as refusal:
        load_config(written(tmp_path, text, "INPUT: 3"))
    assert "\n" not in str(refusal.value)


def test_model_zoo_configs_read_as_detectron2_reads_them():
    zoo = sorted(Path(detectron2.__file__).parent.glob("model_zoo/configs/*/*.yaml"))
    assert len(zoo) > 50
    for path in zoo:
        if "retinanet" in path.name:
            with pytest.raises(InputError, match="apply:eval, which could run code"):
                load_config(path)
            continue
        plain = default_config()
        plain.merge_from_file(str(path), allow_unsafe=False)
        assert load_config(path) == plain, path


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("SEED: 1", "BGR"),
        ("MODEL: {PIXEL_MEAN: [123.7, 116.3, 103.5]}", "RGB"),
        ("MODEL: {PIXEL_MEAN: [123.7, 116.3, 103.5]}\nINPUT: {FORMAT: BGR}", "BGR"),
    ],
)
def test_a_config_without_an_order_of_colours_has_that_of_its_mean(text, order, tmp_path):
    assert order == load_config(written(tmp_path, text)).INPUT.FORMAT
