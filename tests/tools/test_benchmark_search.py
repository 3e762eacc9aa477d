import runpy
import sys

from tests.conftest import ROOT
from tests.graphs.test_search import line, write


def test_recall_of_a_case_worked_by_hand(tmp_path, monkeypatch, capsys):
    """Names tie three ways in every query. Only the third photo's relation is predicted wrongly."""
    paths = []
    for name, last in ("truth", "man|feeding|horse"), ("predicted", "man|washing|horse"):
        (tmp_path / name).mkdir()
        relations = "man|riding|horse", "man|under|horse", last
        lines = (line(f"{n}.jpg", text) for n, text in enumerate(relations))
        paths.append(str(write(tmp_path / name, *lines)))
    monkeypatch.setattr(sys, "argv", ["benchmark_search.py", *paths, "--first", "1"])
    runpy.run_path(str(ROOT / "tools" / "benchmark_search.py"), run_name="__main__")
    assert "| one relation | 3 | 33.3 | 66.7 | 77.8 |" in capsys.readouterr().out
