import json
import subprocess
import sys

import pytest

from hier_sgg.cli import main

QUICK = ["--epochs", "1", "--questions", "120"]


@pytest.fixture
def table(tmp_path):
    """Sixteen rows with every combination of four attributes, and no class column."""
    rows = [f"row{i};" + ";".join(f"{i:04b}") for i in range(16)]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["My table", "name;red;round;sweet;ripe", *rows]))
    return str(path)


@pytest.mark.parametrize("focus", [[], ["--focus"]])
@pytest.mark.parametrize("model", ["rn", "schrn", "uchrn", "fdhrn", "task"])
def test_json_on_the_generated_table(model, focus, capsys):
    assert main(["reason", "--model", model, "--json", *focus, *QUICK]) == 0
    result = json.loads(capsys.readouterr().out)
    assert 1 < result["accuracy"] <= 100
    assert result["train_seconds"] > 0
    assert (result["train_questions"], result["test_questions"]) == (60, 60)
    members = [name for each in result["example"]["categories"] for name in each["members"]]
    assert len(set(members)) == len(members) == (0 if model == "rn" else 25)


def test_a_small_table_gets_smaller_sets_and_true_categories(table, capsys):
    main(["reason", table, "--json", *QUICK])
    result = json.loads(capsys.readouterr().out)
    assert result["set_size"] == 8
    for category in result["example"]["categories"]:
        assert len(category["all_have"] + category["none_has"]) == 3
        for name in category["members"]:
            bits = dict(zip(result["attributes"], f"{int(name[3:]):04b}", strict=True))
            assert all(bits[attribute] == "1" for attribute in category["all_have"])
            assert all(bits[attribute] == "0" for attribute in category["none_has"])


def test_the_report_shows_progress_categories_and_accuracy(capsys, caplog):
    main(["reason", "--model", "schrn", *QUICK])
    printed = capsys.readouterr().out
    assert "class kind" in printed
    assert "% of 60 test questions" in printed
    assert "epoch 1/1" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "schrn"], "table.csv: schrn needs a class column"),
        (["--set-size", "17"], "table.csv: sets of 17 rows"),
        (["--epochs", "0"], "--epochs must be from 1"),
        (["--margin", "nan"], "--margin must be"),
        (["--model", "rn", "--categories", "3"], "--categories is for"),
    ],
)
def test_bad_input_gets_a_message(table, options, message):
    with pytest.raises(SystemExit, match=message):
        main(["reason", table, *QUICK, *options])


def test_a_job_too_large_for_memory_is_refused():
    with pytest.raises(SystemExit, match="would fill gigabytes"):
        main(["reason", "--questions", "200000", "--categories", "200"])


def test_a_tables_classes_count_towards_that_memory(tmp_path):
    rows = [f"kind{i}," + ",".join(f"{i:030b}") for i in range(200)]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["class," + ",".join(f"a{i}" for i in range(30)), *rows]))
    with pytest.raises(SystemExit, match="would fill gigabytes"):
        main(["reason", str(path), "--model", "schrn", "--questions", "200000"])


def test_a_mistake_is_found_before_torch_loads(table):
    call = [sys.executable, "-X", "importtime", "-c", "from hier_sgg.cli import main; main()"]
    done = subprocess.run([*call, "reason", table, "--set-size", "17"], capture_output=True)
    assert b"sets of 17 rows" in done.stderr
    assert b" torch\n" not in done.stderr
