"""The evaluation report, in headless Chromium and Firefox."""

import pytest
from tests.metrics.cases import VOCABULARY, row_of_boxes
from tests.visualization.browsers import PHONE

from hier_sgg.cli import main
from hier_sgg.structures import write_jsonl

RIDER = ["man", "horse", "hat"]
TRUE = [(0, "ride", 1), (0, "wear", 2), (1, "near", 2)]


@pytest.fixture
def report(browser, tmp_path, monkeypatch):
    """Of 12 images, `a` is right about ride in 6, wear in 3 and near in 2, and else says "on"."""
    monkeypatch.chdir(tmp_path)
    for name, right in {"truth": (12, 12, 12), "a": (6, 3, 2)}.items():
        graphs = [
            row_of_boxes(
                RIDER,
                [(s, p if i < n else "on", o) for (s, p, o), n in zip(TRUE, right, strict=True)],
                name=f"{i}.jpg",
            )
            for i in range(12)
        ]
        write_jsonl(f"{name}.jsonl", graphs, VOCABULARY)

    def run(options=""):
        command = "evaluate --ground-truth truth.jsonl --report page.html --predictions a.jsonl"
        main([*command.split(), *options.split()])
        return browser.open(tmp_path / "page.html", PHONE)

    return run


def test_a_phone_shows_both_files_beside_the_row_names(report):
    page = report("truth.jsonl")
    assert page.shows_whole(".scroll:not(:has(.matrix)), :is(.figures, .outcomes, .bars) td")
    bars = page.rectangles(".bar i")
    widths = bars[:, 2] - bars[:, 0]
    assert widths.max() > 100
    assert widths / widths.max() == pytest.approx([1 / 2, 1, 1 / 4, 1, 1 / 6, 1], abs=0.01)


def test_the_confusion_matrix_has_numbers_and_a_key(report):
    page = report()
    assert list(filter(None, page.texts(".matrix td"))) == ["6", "6", "3", "9", "2", "10"]
    assert page.texts(".shades > span > i") == ["5%", "25%", "50%", "100%"] * 2
    assert page.shows_whole(".shades")
    assert "as a mean over the images that have it" in page["body"].text


def test_figures_without_a_k_have_a_table_of_their_own(report):
    page = report("--protocol openimages --box-ap")
    names = " ".join(page.texts(".figures th")).split()
    assert names[:7] == ["@50", "@100", "R", "percent", "wmAP_rel", "wmAP_phr", "score_wtd"]
    assert "box AP50 100.00" in page["body"].text
    assert "as a mean over all its relations" in page["body"].text
