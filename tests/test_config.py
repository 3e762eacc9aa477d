import json

import pytest

from hier_sgg.config import load_config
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
