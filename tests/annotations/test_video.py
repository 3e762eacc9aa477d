import shutil
import subprocess

import numpy as np
import pytest
from tests.visualization.scenes import frame_number, scene, write_video

from hier_sgg.annotations import UnreadableImage, video
from hier_sgg.annotations.video import PhotoReader, Video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)
    return arguments[-1]


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "a clip, 100%d.mp4")


def test_frames_are_rgb_and_keep_their_numbers(clip):
    frames = list(Video(clip).frames(7, shorter=24))
    assert [(n, frame_number(photo.pixels)) for n, photo in frames] == [
        (n, n) for n in (0, 7, 14, 21)
    ]
    photo = frames[0][1]
    assert (photo.size, photo.pixels.shape) == ((96, 48), (24, 48, 3))
    assert np.abs(photo.pixels[3, 3] - np.array([255, 0, 0])).max() < 16


def test_a_reader_goes_forwards_and_back(clip):
    read, wanted = PhotoReader(), [3, 3, 20, 19, 0]
    assert [frame_number(read(clip, scene([], frame=n)).pixels) for n in wanted] == wanted
    for frame, cause in (25, "ends before frame 25"), (None, "gives no `frame`"):
        with pytest.raises(UnreadableImage, match=cause):
            read(clip, scene([], frame=frame))


@needs_ffmpeg
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_phones_video_comes_upright(clip, tmp_path, degrees):
    turned = ffmpeg("-display_rotation", degrees, "-i", clip, "-c", "copy", tmp_path / "phone.MOV")
    expected = np.rot90(Video(clip).frame(0).pixels, degrees // 90)  # FFmpeg turns anticlockwise.
    photo = Video(turned).frame(0)
    assert np.array_equal(photo.pixels, expected)
    assert photo.size == expected.shape[1::-1]


@needs_ffmpeg
def test_a_trimmed_video_and_one_of_varying_rate_are_whole(clip, tmp_path):
    one_key_frame = "-c:v", "mpeg4", "-g", 99, "-sc_threshold", 10**9
    whole = ffmpeg("-i", clip, *one_key_frame, tmp_path / "whole.mp4")
    trimmed = ffmpeg("-ss", 1.1, "-i", whole, "-c", "copy", tmp_path / "trimmed.mp4")
    options = "-vf", "select='lt(n,5)+not(mod(n,8))'", "-fps_mode", "vfr", "-c:v", "mjpeg"
    varying = ffmpeg("-i", clip, *options, tmp_path / "varying.mkv")
    for path, count in (trimmed, 14), (varying, 8):
        assert len(list(Video(path).frames(1))) == count < Video(path).length - 5


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".wmv"])
def test_sound_that_outlasts_the_picture_is_no_fault(clip, tmp_path, suffix):
    path = ffmpeg("-i", clip, "-f", "lavfi", "-i", "sine=duration=9", tmp_path / f"long{suffix}")
    assert len(list(Video(path).frames(1))) == 25


@needs_ffmpeg
def test_a_frame_a_second_goes_by_the_clock(clip, tmp_path):
    slowing = "-vf", "setpts='if(lt(N,20),N/20,N-19)/TB'", "-fps_mode", "vfr", "-c:v", "mjpeg"
    path = ffmpeg("-i", clip, *slowing, "-enc_time_base", "1/100", tmp_path / "slowing.mkv")
    assert [n for n, _ in Video(path).frames(None)] == [0, 20, 21, 22, 23, 24]


def test_a_video_that_is_cut_off_gives_its_frames_and_is_then_named(tmp_path):
    path = write_video(tmp_path / "cut.avi")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames = Video(path).frames(1)
    assert [frame_number(next(frames)[1].pixels) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(UnreadableImage, match=r"cut\.avi: it breaks off after \d+ of 25 frames"):
        list(frames)


def test_a_video_that_is_damaged_halfway_is_named(tmp_path):
    path = write_video(tmp_path / "hole.mp4")
    data = bytearray(path.read_bytes())
    start, end = data.index(b"mdat"), data.index(b"moov")
    hole = slice((2 * start + end) // 3, (start + 2 * end) // 3)
    data[hole] = bytes(hole.stop - hole.start)
    path.write_bytes(data)
    with pytest.raises(UnreadableImage, match=r"hole\.mp4: frame \d+ cannot be decoded"):
        list(Video(path).frames(1))


def test_what_is_no_video_or_too_large_is_refused(clip, tmp_path, monkeypatch):
    (tmp_path / "text.mp4").write_text("no")
    for name, cause in ("text", "not a video"), ("none", "No such file"):
        with pytest.raises(UnreadableImage, match=rf"{name}\.mp4: {cause}"):
            Video(tmp_path / f"{name}.mp4")
    monkeypatch.setattr(video, "MAX_PIXELS", 96 * 48 - 1)
    with pytest.raises(UnreadableImage, match="96×48 is over 4,607 pixels"):
        Video(clip)
