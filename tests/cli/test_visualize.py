import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from tests.visualization.scenes import scene

from hier_sgg.cli import main, visualize
from hier_sgg.files import atomic_write, writing_as
from hier_sgg.structures import Vocabulary, write_jsonl

RIDER = scene([("person", [10, 5, 50, 60]), ("horse", [30, 40, 90, 90])], [(0, "ride", 1)])
GREEN = (0, 200, 0)


def write(folder, names, graph=RIDER):
    path = folder / "graphs.jsonl"
    write_jsonl(path, [replace(graph, file_name=name) for name in names], graph.vocabulary)
    return path


def photo(path):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (100, 100), GREEN).save(path)


def shows_photo(path):
    with Image.open(path) as picture:
        return (np.abs(np.asarray(picture) - np.array(GREEN)).max(2) < 8).mean() > 0.2


@pytest.fixture
def draw(tmp_path, capsys):
    def run(path, *options, output=tmp_path / "out"):
        status = main(["visualize", *map(str, (path, "--output", output, "--json", *options))])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def calls(monkeypatch):
    """The graphs and options that reach the drawing."""
    seen, original = [], visualize.save_picture

    def spy(graph, image, folder, **options):
        seen.append((graph, options))
        return original(graph, image, folder, **options)

    monkeypatch.setattr(visualize, "save_picture", spy)
    return seen


def test_photos_are_found_in_every_place_and_a_missing_one_is_named(tmp_path, draw, caplog):
    for name in ("a.png", "images/b.png", "other/c.png", "far/d.png"):
        photo(tmp_path / name)
    path = write(tmp_path, ["a.png", "b.png", "c.png", str(tmp_path / "far/d.png"), "e.png"])
    status, result = draw(path, "--images", tmp_path / "other")
    assert (status, result["missing"]) == (0, ["e.png"])
    assert list(map(shows_photo, result["pictures"])) == [True, True, True, True, False]
    assert "no photo found for 'e.png'" in caplog.text


def test_an_unreadable_photo_is_named_and_the_rest_are_drawn(tmp_path, draw, caplog):
    (tmp_path / "a.png").write_text("not an image")
    photo(tmp_path / "b.png")
    status, result = draw(write(tmp_path, ["a.png", "b.png"]))
    assert (status, result["unreadable"]) == (1, ["a.png"])
    assert result["pictures"] == [str(tmp_path / "out/b.png.graph.jpg")]
    assert "a.png: not an image" in caplog.text


def test_drawing_into_the_photos_folder_keeps_the_photos(tmp_path, draw):
    photo(tmp_path / "a.jpg")
    before = (tmp_path / "a.jpg").read_bytes()
    assert shows_photo(draw(write(tmp_path, ["a.jpg"]), output=tmp_path)[1]["pictures"][0])
    assert (tmp_path / "a.jpg").read_bytes() == before


def test_the_limit_and_an_image_listed_twice(tmp_path, draw):
    draw(write(tmp_path, ["a.png", "a.png", "b.png"]), "--limit", 2)
    names = sorted(path.name for path in (tmp_path / "out").glob("[!.]*"))
    assert names == ["a.png (record 2).graph.jpg", "a.png.graph.jpg", "index.html"]


def test_predictions_keep_their_scores_and_parents(tmp_path, draw, calls):
    graph = replace(
        RIDER,
        scores=np.float32([0.5, 0.75]),
        predicates=np.array([-1]),
        predicate_scores=np.float32([0.25]),
        parents=np.array(["astride"], object),
    )
    draw(write(tmp_path, ["a.png"], graph), "--max-relations", 3, "--min-score", 0.01)
    ((drawn, options),) = calls
    assert (drawn.predicate_names, drawn.predicates.tolist()) == (["astride"], [-1])
    assert drawn.triplet_scores.tolist() == [0.5 * 0.75 * 0.25]
    assert (options["max_relations"], options["min_score"]) == (3, 0.01)


def test_a_hierarchy_may_know_more_predicates_but_not_only_others(tmp_path, draw, calls):
    path, tree = write(tmp_path, ["a.png"]), tmp_path / "tree.json"
    tree.write_text('{"astride": ["ride", "sit on"]}')
    draw(path, "--hierarchy", tree)
    assert calls[0][1]["hierarchy"].parent_of("ride") == "astride"
    tree.write_text('{"has": ["wear"]}')
    with pytest.raises(SystemExit, match=r"tree\.json has none of the data's predicates"):
        draw(path, "--hierarchy", tree)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--limit", 0], "--limit must be at least 1"),
        (["--max-relations", 1000], "0 to 100 relations"),
        (["--images", "nowhere"], "nowhere"),
        (["--hierarchy", "nothing.json"], "nothing.json"),
    ],
)
def test_bad_options_are_named(tmp_path, draw, options, message):
    with pytest.raises(SystemExit, match=message):
        draw(write(tmp_path, ["a.png"]), *options)


def test_ground_truth_brings_its_photos_and_goes_by_the_predictions_parents(
    tmp_path, draw, calls, caplog
):
    photo(tmp_path / "truth/a.png")
    truth = write(tmp_path / "truth", ["a.png"])
    graph = replace(RIDER, parents=np.array(["astride"], object))
    _, result = draw(write(tmp_path, ["a.png", "b.png"], graph), "--ground-truth", truth)
    assert (result["missing"], result["viewer"]) == (["b.png"], str(tmp_path / "out/index.html"))
    assert calls[0][1]["hierarchy"].parent_of("ride") == "astride"
    assert "no ground truth for 'b.png'" in caplog.text
    with pytest.raises(SystemExit, match=r"such as 'c\.png'; it has names such as 'a\.png'"):
        draw(write(tmp_path, ["c.png"]), "--ground-truth", truth)


@pytest.mark.parametrize("name", ["index.html", "b.png.graph.jpg"])
def test_another_commands_file_is_replaced_only_by_force(tmp_path, draw, name):
    path, out = write(tmp_path, ["a.png", "b.png"]), tmp_path / "out"
    with writing_as("predict"), atomic_write(out / name) as temporary:
        temporary.write_text('<meta name="generator" content="hier_sgg">')
    with pytest.raises(SystemExit, match=r"written by `hier-sgg predict`.*--force"):
        draw(path)
    assert [file.name for file in out.glob("[!.]*")] == [name]
    (out / name).write_text("mine")
    assert draw(path, "--force")[0] == draw(path)[0] == 0
    assert (out / name).stat().st_size > 1000


def test_a_viewer_without_records_is_set_aside_unless_predict_made_it(tmp_path, draw):
    path, out = write(tmp_path, ["a.png"]), tmp_path / "out"
    draw(path)
    shutil.rmtree(out / ".hier_sgg")
    before = {file.name: file.read_bytes() for file in out.iterdir()}
    (out / "visualizations").mkdir()
    with pytest.raises(SystemExit, match="not on record"):
        draw(path)
    (out / "visualizations").rmdir()
    assert draw(path)[0] == draw(path)[0] == 0
    assert {file.name: file.read_bytes() for file in out.glob("previous/*/*")} == before


def test_the_viewer_takes_aliases_and_misses_no_image_past_the_limit(tmp_path, draw):
    truth = write(tmp_path / "truth", ["a.png", "b.png"])
    graph = replace(RIDER, vocabulary=Vocabulary(("guy", "horse"), ("riding",)))
    (aliases := tmp_path / "aliases.txt").write_text("person,guy")
    options = "--ground-truth", truth, "--aliases", aliases, "--limit", 1
    draw(write(tmp_path, ["a.png", "b.png"], graph), *options)
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert '"outcome":{"fine":"hit"' in page
    assert '"unpredicted":{"images":0' in page


def test_an_empty_file_is_an_error(tmp_path, draw):
    with pytest.raises(SystemExit, match=r"graphs\.jsonl"):
        draw(write(tmp_path, []))


def test_the_command_needs_no_heavy_library(tmp_path):
    arguments = ["visualize", str(write(tmp_path, ["a.png"])), "--output", str(tmp_path / "out")]
    script = (
        f"import sys; from hier_sgg.cli import main; main({arguments}); "
        "print({'torch', 'detectron2', 'matplotlib', 'sklearn', 'scipy', 'av'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    out = tmp_path / "out"
    expected = [f"Drew 1 of 1 images in {out}", f"Viewer: {out / 'index.html'}", "set()"]
    assert output.splitlines() == expected
