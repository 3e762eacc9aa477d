"""Tracks, events and `--video-out` of `hier-sgg predict`, with a stand-in for the model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tests.cli.stand_in import StandIn
from tests.graphs.clips import BLUE, HIERARCHY, RED, box, candidates, objects, paint, write_clip

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.video import Video
from hier_sgg.cli import main
from hier_sgg.graphs import choose_relations
from hier_sgg.structures import read_jsonl, write_jsonl
from hier_sgg.visualization.colors import object_color

TIMES = [0, 0.1, 1.25, 1.5, 2.2, 3.7, 4.1, 6.5, 6.6]  # The frame rate varies.
RIDING = [False, False, True, True, True, True, False, False, False]


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    """A red person rides a blue horse whenever the frame's corner is white."""

    class Predictor(StandIn):
        hierarchy, calls_left = HIERARCHY, 99

        def __call__(self, photo, given=None, choose=choose_relations):
            Predictor.calls_left -= 1
            if Predictor.calls_left < 0:
                raise KeyboardInterrupt
            boxes = []
            for channel in (0, 2):
                y, x = np.nonzero(
                    photo.pixels[..., channel] - photo.pixels[..., 1].astype(int) > 99
                )
                boxes.append([x.min(), y.min(), x.max() + 1, y.max() + 1])
            graph = objects(*zip(("person", "horse"), boxes, strict=True))
            graph = replace(given, vocabulary=graph.vocabulary) if given else graph
            riding = 0, "riding", 1, 0.2 * (photo.pixels[0, 0, 0] > 200)
            options = {"detected": given is None, "sure_scores": (0.3, 0.15)}
            return choose(candidates(graph, riding), HIERARCHY, **options)

    monkeypatch.setattr("hier_sgg.inference.SceneGraphPredictor", Predictor)
    monkeypatch.chdir(tmp_path)
    write_clip("clip.mp4", map(frame, TIMES, RIDING), TIMES)
    return Predictor


def frame(time, is_riding=True):
    x = 40 + round(20 * time)
    return paint((RED, box(x, 30)), (BLUE, box(x, 130)), (255 * is_riding, [0, 0, 16, 16]))


def run(*arguments, status=0):
    assert main(["predict", *map(str, arguments), "--output", "out"]) == status
    return list(read_jsonl("out/predictions.jsonl"))


def events(folder="out"):
    lines = map(json.loads, Path(folder, "events.jsonl").read_text().splitlines())
    return [(line["file_name"], line["start"], line["end"]) for line in lines]


def test_one_videos_events_are_printed_and_saved_with_its_own_times(capsys):
    graphs = run("clip.mp4", "--no-draw")
    assert [graph.extras["time"] for graph in graphs] == [0, 1.25, 2.2, 3.7, 4.1, 6.5]
    assert [graph.tracks for graph in graphs] == [[1, 2]] * 6
    printed = capsys.readouterr()
    assert printed.out == "0:01–0:04  person riding horse\n"
    assert "Events: out/events.jsonl" in printed.err
    assert events() == [("clip.mp4", 1.25, 4.1)]  # It takes a moment to fade.
    assert len(open_dataset("out")) == 6


def test_each_video_has_its_own_tracks_events_and_drawn_copy(capsys):
    write_clip("other.mp4", [frame(5), frame(6)], [0, 1])
    Image.fromarray(frame(0)).save("photo.png")
    for _ in range(2):  # What the first run drew is no input of the second.
        graphs = run(".", "--video-out", "--no-draw")
        assert [graph.tracks for graph in graphs] == [[1, 2]] * 8 + [[None, None]]
        assert events() == [("clip.mp4", 1.25, 4.1), ("other.mp4", 0, 1)]
    assert "riding" not in capsys.readouterr().out
    for folder in ("out", "out/previous/1"):
        films = sorted(Path(folder, "visualizations").glob("*.mp4"))
        assert [len(list(Video(path).frames(1))) for path in films] == [9, 2]


@pytest.mark.parametrize("name", ["drawn.mp4", "drawn.WEBM"])
def test_the_drawn_video_has_every_frame_at_its_time_and_boxes_that_keep_up(name):
    run("clip.mp4", "--no-draw", "--every", 3, "--video-out", name)
    frames = list(Video(name).frames(1))
    assert [time for _, time, _ in frames] == pytest.approx(TIMES, abs=1e-3)
    color = np.array(Image.new("RGB", (1, 1), object_color(0, 1)))[0, 0].astype(int)
    for _, time, photo in frames:
        assert photo.size == (480, 360)
        row = photo.pixels[round(1.5 * 36)]  # Near the person's top, where only its frame is.
        left = round(1.5 * (40 + 20 * time))
        is_framed = (np.abs(row[left - 3 : left + 4] - color).max(1) < 60).any()
        assert is_framed == (time < 5.1)  # The last graph is at 4.1.


def test_ctrl_c_leaves_the_open_event_and_a_video_that_plays(model, capsys):
    model.calls_left = 3
    run("clip.mp4", "--no-draw", "--video-out", "drawn.mp4", status=130)
    assert events() == [("clip.mp4", 1.25, 2.2)]
    assert capsys.readouterr().out == "0:01–0:02  person riding horse\n"
    assert len(list(Video("drawn.mp4").frames(1))) == 5


def test_events_are_set_aside_with_their_run_and_the_users_own_are_kept(model):
    Image.fromarray(frame(0)).save("photo.png")
    run("clip.mp4", "--no-draw")
    run("photo.png", "--no-draw")
    assert not Path("out/events.jsonl").exists()
    assert len(events("out/previous/1")) == 1
    Path("out/events.jsonl").write_text("mine")
    run("photo.png", "--no-draw")
    calls_left = model.calls_left
    with pytest.raises(SystemExit, match=r"events\.jsonl is not on record"):
        run("clip.mp4", "--no-draw")
    assert model.calls_left == calls_left
    run("clip.mp4", "--no-draw", "--force")
    assert Path("out/previous/3/events.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--video-out", "clip.mp4"], "name the video first"),
        (["--video-out"], "needs a video"),
        (["clip.mp4", "--video-out", "a.gif"], "written as .mp4 or .webm"),
        (["clip.mp4", "--video-out", "clip.mp4", "--force"], "is the input"),
        (["clip.mp4", "--video-out", "other.mp4"], "not on record"),
        (["clip.mp4", "other.mp4", "--video-out", "a.mp4"], "there are 2 videos"),
    ],
)
def test_a_wrong_video_out_is_refused(arguments, cause):
    Path("other.mp4").write_bytes(before := Path("clip.mp4").read_bytes())
    with pytest.raises(SystemExit, match=cause):
        run(*arguments)
    assert Path("clip.mp4").read_bytes() == Path("other.mp4").read_bytes() == before


def test_given_boxes_are_followed_in_order_of_time_and_keep_their_tracks():
    pair = ("person", box(80, 30)), ("horse", box(80, 130))
    given = [objects(*pair, frame=n, object_columns={"track": [None, 17]}) for n in (4, 2, 3)]
    given[0] = replace(given[0], object_columns={"track": np.array([None, 18])})
    write_jsonl("given.jsonl", given, given[0].vocabulary)
    graphs = run("--boxes", "given.jsonl", "--no-draw")
    assert [(x.frame, *x.tracks) for x in graphs] == [(2, 19, 17), (3, 19, 17), (4, 19, 18)]
    assert events() == [("clip.mp4", 1.25, 1.5), ("clip.mp4", 2.2, 2.2)]
    assert [x.frame for x in run("--boxes", "given.jsonl", "--no-draw", "--every", 2)] == [2, 4]


def test_mot_detections_on_numbered_photos_get_tracks():
    Path("mot/img1").mkdir(parents=True)
    for number in (1, 2):
        Image.fromarray(frame(0)).save(f"mot/img1/{number:06d}.png")
    boxes = "1,-1,40,30", "1,-1,40,130", "2,-1,41,130", "2,-1,41,30"
    Path("mot/det.txt").write_text("".join(f"{start},40,80,0.9\n" for start in boxes))
    assert [x.tracks for x in run("--boxes", "mot/det.txt", "--no-draw")] == [[1, 2], [2, 1]]
