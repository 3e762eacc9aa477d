"""`SceneGraphPredictor.video`, with an untrained model."""

import weakref
from itertools import count

import numpy as np
import pytest
from tests.graphs.clips import box, paint, write_clip
from tests.helpers import make_model, narrow_config

from hier_sgg import InputError, SceneGraphPredictor
from hier_sgg.annotations.video import Video
from hier_sgg.checkpoint.model_file import save_model

PAIR = [box(20), box(150)], ["cat", "sofa"]


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    cfg, path = narrow_config({"INPUT.MIN_SIZE_TEST": 48}), tmp_path_factory.mktemp("model")
    save_model(path / "model.safetensors", make_model(cfg), cfg)
    return SceneGraphPredictor(path / "model.safetensors")


def test_a_camera_is_followed_until_the_loop_is_left_and_no_frame_is_kept(predictor, tmp_path):
    alive, events, path = [], [], tmp_path / "camera.mp4"

    def camera():
        for number in count():
            alive.append(weakref.ref(frame := paint()))
            yield 100 + number / 4, frame

    options = {"objects": (PAIR for _ in count()), "on_event": events.append, "video_out": path}
    for graph in predictor.video(camera(), **options):
        assert graph.tracks == [1, 2]
        assert sum(frame() is not None for frame in alive) <= 2
        if graph.frame == 5:
            break
    assert [(x.sentence, x.start, x.end) for x in events] == [(*graph.to_sentences(), 100, 101.25)]
    assert [time for _, time, _ in Video(path).frames(1)] == [n / 4 for n in range(6)]


def test_a_file_gives_what_its_frames_give(predictor, tmp_path):
    frames = [paint(((200, 30, 30), box(9 * n))) for n in range(5)]
    path = write_clip(tmp_path / "a.mp4", frames, np.arange(5) / 2)
    graphs = list(predictor.video(path, video_out=tmp_path / "drawn.mp4"))
    assert [(x.frame, x.extras["time"]) for x in graphs] == [(0, 0), (2, 1), (4, 2)]
    assert len(list(Video(tmp_path / "drawn.mp4").frames(1))) == 5
    decoded = [frame.photo.pixels for frame in Video(path).frames(2)]
    for own, same in zip(graphs, predictor.video(decoded, fps=1), strict=True):
        assert len(own.tracks) == len(set(own.tracks) - {None}) > 0
        assert (own.tracks, own.to_sentences()) == (same.tracks, same.to_sentences())
    with pytest.raises(InputError, match="the video itself"):
        next(predictor.video(path, video_out=path))


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        ([paint()], {}, "either fps="),
        ([(0, paint())], {"fps": 25}, "either fps="),
        ([paint()], {"fps": 0}, "above 0"),
        ([paint()], {"fps": 1, "every": 2}, "of a video file"),
    ],
)
def test_frames_need_their_times_in_one_way(predictor, frames, options, cause):
    with pytest.raises(InputError, match=cause):
        next(predictor.video(frames, **options))
