"""What `hier-sgg predict` reads and writes, with a stand-in for the model."""

import json
import os
import resource
import shutil
import time
from dataclasses import replace
from glob import glob

import numpy as np
import pytest
from PIL import ExifTags, Image
from tests.cli.stand_in import StandIn, contents
from tests.visualization.scenes import frame_number, scene, write_video

from hier_sgg.cli import main, predict
from hier_sgg.files import Lines
from hier_sgg.hierarchy import build_hierarchy
from hier_sgg.structures import Vocabulary, read_jsonl, write_jsonl


@pytest.fixture
def model(monkeypatch, tmp_path):
    """Finds the red patch, and says that it is in the picture. Works in `tmp_path`."""

    class Predictor(StandIn):
        hierarchy = build_hierarchy(["in"])
        label, seen, on_call = "patch", [], staticmethod(lambda: None)

        def __init__(self, weights, **options):
            Predictor.options = options

        def __call__(self, photo, objects=None, choose=None):
            self.on_call()
            image = photo.pixels
            self.seen.append((image, objects))
            height, width = image.shape[:2]
            y, x = np.nonzero((image[..., 0] > 128) & (image[..., 2] < 128))
            patch, whole = [x.min(), y.min(), x.max() + 1, y.max() + 1], [0, 0, width, height]
            graph = scene([(self.label, patch), ("picture", whole)], [(0, "in", 1, 0.5)])
            if self.options.get("features"):
                graph = replace(graph, object_features=np.eye(2), relation_features=np.ones((1, 3)))
            return graph.resized((width, height), photo.size)

    monkeypatch.setattr("hier_sgg.inference.SceneGraphPredictor", Predictor)
    monkeypatch.chdir(tmp_path)
    return Predictor


def photo(path, size=(60, 40), patch=(8, 16, 32, 24), **options):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    image = Image.new("RGB", size, "white")
    image.paste("red", patch)
    image.save(path, **options)
    return path


def run(*arguments, status=0, output="out"):
    assert main(["predict", *map(str, arguments), "--output", output]) == status
    return list(read_jsonl(f"{output}/predictions.jsonl"))


def test_without_input_the_example_gives_sentences_and_a_viewer(
    model, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(predict, "EXAMPLE", photo(tmp_path / "example.jpg"))
    run()
    printed = capsys.readouterr()
    assert printed.out == "patch in picture\n"
    assert "Viewer: out/index.html" in printed.err
    assert sorted(contents(tmp_path / "out")) == [
        "index.html",
        "predictions.jsonl",
        "visualizations/example.jpg.graph.jpg",
        "vocabulary.json",
    ]
    assert model.options == {}


def test_options_reach_the_predictor_and_features_are_saved(model, tmp_path, capsys):
    photo("in/sub/a.png")
    run("in", "--features", "--device", "cpu", "--no-draw", "--json")
    assert model.options == {"features": True, "device": "cpu"}
    report = json.loads(capsys.readouterr().out)
    assert (report["graphs"], report["features"]) == (1, "out/features")
    saved = np.load("out/features/sub/a.png.features.npz")
    assert (saved["object_features"].shape, saved["relation_features"].shape) == ((2, 2), (1, 3))
    assert sorted(glob("*", root_dir="out")) == ["features", "predictions.jsonl", "vocabulary.json"]


def test_a_large_photo_is_decoded_small_and_answered_in_its_own_upright_pixels(model, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (graph,) = run(photo("big.jpg", (6000, 4000), (1000, 400, 3000, 1600), exif=exif))
    assert model.seen[0][0].shape == (1500, 1000, 3)
    assert graph.size == (4000, 6000)
    np.testing.assert_allclose(graph.boxes[0], [2400, 1000, 3600, 3000], atol=4)


def test_video_gives_a_frame_a_second_and_a_broken_one_is_named(model, tmp_path, caplog):
    photo("in/photo.png")
    write_video(tmp_path / "in/clip.MP4")
    (tmp_path / "in/broken.mov").write_text("no")
    (tmp_path / "in/phone.HEIC").write_text("no")
    graphs = run("in", status=1)
    assert [(graph.file_name, graph.frame) for graph in graphs] == [
        *(("clip.MP4", frame) for frame in (0, 10, 20)),
        ("photo.png", None),
    ]
    assert [frame_number(image) for image, _ in model.seen[:3]] == [0, 10, 20]
    assert [graph.extras.get("time") for graph in graphs] == [0, 1, 2, None]
    assert "broken.mov: not a video" in caplog.text
    assert "phone.HEIC: " in caplog.text
    assert "clip.MP4, frame 20" in caplog.text
    pictures = contents(tmp_path / "out/visualizations")
    assert len(set(pictures.values())) == 4
    assert main(["visualize", "out/predictions.jsonl", "--images", "in", "--output", "again"]) == 0
    assert contents(tmp_path / "again").items() >= pictures.items()
    assert [graph.frame for graph in run("in/clip.MP4", "--every", 12, "--no-draw")] == [0, 12, 24]


def test_given_boxes_in_a_video_get_their_frames_time(model, tmp_path):
    write_video(tmp_path / "clip.mp4")
    given = [scene([("x", [0, 0, 9, 9])], file_name="clip.mp4", frame=n) for n in (3, 15)]
    given.append(scene([("x", [0, 0, 9, 9])], file_name=photo("a.png")))
    write_jsonl(
        "given.jsonl", [replace(g, width=None, height=None) for g in given], given[0].vocabulary
    )
    graphs = run("--boxes", "given.jsonl", "--no-draw")
    assert [graph.extras.get("time") for graph in graphs] == [0.3, 1.5, None]


@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_lines_can_be_read_at_once_and_outlive_a_stop(model, tmp_path, fault):
    lines, counts = tmp_path / "out/predictions.jsonl", []

    def written():
        return lines.read_bytes().count(b"\n") if lines.exists() else 0

    def look():
        deadline = time.monotonic() + 30  # They are written while the model goes on.
        while written() < len(counts) and time.monotonic() < deadline:
            time.sleep(0.01)
        counts.append(written())
        if len(counts) == 4:
            raise fault

    model.on_call = staticmethod(look)
    photos = [photo(f"{index}.png") for index in range(6)]
    if fault is KeyboardInterrupt:
        run(*photos, status=130)
    else:
        with pytest.raises(fault):
            run(*photos)
    assert counts == [0, 1, 2, 3]
    assert [graph.file_name for graph in read_jsonl(lines)] == photos[:3]
    assert len(glob("out/visualizations/*")) == 3
    assert (tmp_path / "out/index.html").read_text().count('class="record"') == 3


def test_a_full_disk_leaves_whole_lines(tmp_path):
    graph, limits = scene([("patch", [0, 0, 9, 9])]), resource.getrlimit(resource.RLIMIT_FSIZE)
    with Lines(tmp_path / "predictions.jsonl") as lines:
        lines.add(line := graph.to_json().encode())
        lines.add(line)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(graph.to_json()) * 5 // 2, limits[1]))
        try:
            with pytest.raises(OSError, match=r"predictions\.jsonl"):
                lines.add(line)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(list(read_jsonl(tmp_path / "predictions.jsonl"))) == 2


def test_later_runs_set_earlier_ones_aside_and_leave_the_users_files(model, tmp_path):
    own = [photo("out/a.png"), photo("out/visualizations/mine.png")]
    run("out", "--features")
    first = contents(tmp_path / "out")
    model.label = "spot"
    graphs = run("out")
    assert [graph.file_name for graph in graphs] == ["a.png", "visualizations/mine.png"]
    assert Vocabulary.load("out/vocabulary.json").objects == ("spot", "picture")
    run("out/a.png", "--no-draw")
    assert all(map(os.path.exists, own))
    del first["a.png"], first["visualizations/mine.png"]
    assert contents(tmp_path / "out/previous/1") == first
    assert len(list(read_jsonl("out/previous/2/predictions.jsonl"))) == 2
    assert not os.path.exists("out/index.html")


@pytest.mark.parametrize(
    "name", ["predictions.jsonl", "index.html", "visualizations/a.png.graph.jpg"]
)
def test_an_edited_result_moves_only_with_force(model, tmp_path, name):
    run(photo("a.png"))
    with (tmp_path / "out" / name).open("a") as file:
        file.write("\n")
    before = contents(tmp_path / "out")
    del model.options
    with pytest.raises(SystemExit, match=f"{name} has changed"):
        run("a.png")
    assert not hasattr(model, "options")
    assert contents(tmp_path / "out") == before
    run("a.png", "--force")
    assert contents(tmp_path / "out/previous/1") == before


def test_results_without_records_are_known_by_their_content_and_set_aside(model, tmp_path):
    out = tmp_path / "out"
    (graph,) = run(photo("a.png"), "--features")
    for records in [*out.rglob(".hier_sgg")]:
        shutil.rmtree(records)
    with pytest.raises(SystemExit, match="not on record"):  # Without parents, it could be anyone's.
        run("a.png")
    with_parents = replace(graph, parents=np.array(["in"], object))
    write_jsonl(out / "predictions.jsonl", [with_parents], graph.vocabulary)
    for name in "results.json", "index-2.html":  # A training run's test, and the user's page.
        (out / name).write_text("{}")
        with pytest.raises(SystemExit, match="not on record"):
            run("a.png")
        (out / name).unlink()
    before = contents(out)
    run(photo("b.png"), "--no-draw")
    assert contents(out / "previous/1") == before
    assert not (out / "index.html").exists()


def test_files_that_are_not_in_the_way_stay(model, tmp_path):
    (tmp_path / "out").mkdir()
    Vocabulary(("my",), ("words",)).save("out/vocabulary.json")
    (tmp_path / "out/index.html").write_text("mine")
    before = contents(tmp_path / "out")
    for model.label in "patch", "spot":
        (graph,) = run(photo("a.png"), "--no-draw", "--force")
        assert graph.vocabulary.objects == (model.label, "picture")
    assert contents(tmp_path / "out").items() > before.items()


def test_a_second_run_is_kept_out_of_the_folder(model):
    def start_another():
        model.on_call = staticmethod(lambda: None)
        with pytest.raises(SystemExit, match="another run is using out; give another --output"):
            run(photo("other.png"), "--force")

    model.on_call = staticmethod(start_another)
    assert [graph.file_name for graph in run(photo("a.png"), photo("b.png"))] == ["a.png", "b.png"]


def test_links_are_followed_once_and_what_cannot_be_entered_has_failed(model, monkeypatch, capsys):
    for path in "in/real/a.png", "in/shut/b.png", "far/c.png", "beside.png":
        photo(path)
    links = {"alias": "real", "linked": "../far", "real/loop": "..", "up": "..", "gone": "nowhere"}
    for link, target in (links | {"self": "self", "notes.txt": "nowhere"}).items():
        os.symlink(target, f"in/{link}")
    os.mkfifo("in/pipe.png")
    scandir = os.scandir

    def guarded(path):  # Permissions do not stop root.
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    graphs = run("in", "--json", "--no-draw", status=1)
    assert [graph.file_name for graph in graphs] == ["linked/c.png", "real/a.png"]
    assert json.loads(capsys.readouterr().out)["failed"] == ["gone", "self", "shut"]


def test_every_kind_that_can_be_read_is_taken_and_the_rest_is_counted(model, tmp_path, caplog):
    names = [os.path.basename(photo(f"in/a.{suffix}")) for suffix in ("jp2", "jpe", "ppm")]
    write_video(tmp_path / "in/clip.ts")
    for name in "app.ts", "app.mts", "lib.ts", "raw.CR2":
        (tmp_path / "in" / name).write_text("Generator.prototype.next();\n" * 99)
    graphs = run("in", "--every", 99, "--no-draw")
    assert [graph.file_name for graph in graphs] == [*names, "clip.ts"]
    assert "other kinds of file: 2 .ts, 1 .mts, 1 .cr2" in caplog.text


def test_a_photo_may_come_through_a_pipe(model, tmp_path):
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb") as pipe:
        pipe.write((tmp_path / photo("a.png")).read_bytes())
        pipe.close()
        (graph,) = run(f"/dev/fd/{reading}", "--no-draw")
    assert graph.size == (60, 40)


def test_a_name_that_is_not_utf8_is_spelled_out(model):
    photo(os.fsdecode(b"in/caf\xe9.png"))
    assert run("in")[0].file_name == "caf\\xe9.png"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.png", "--every", "0"], "--every must be 1 or more"),
        (["a.png", "--boxes", "b.jsonl"], "either images or folders, or --boxes"),
        (["--images", "site"], "--images goes with --boxes"),
        (["a.png", "--output", "a.png"], "must be a folder"),
        (["a.png", "--output", "site"], "site/index.html is not on record"),
        (["site"], "no images or videos in"),
    ],
)
def test_mistakes_are_refused_before_a_model_is_loaded(model, tmp_path, arguments, message):
    photo("a.png")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        main(["predict", *arguments])
    assert not hasattr(model, "options")
