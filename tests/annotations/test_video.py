import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image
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
    assert [(n, time, frame_number(photo.pixels)) for n, time, photo in frames] == [
        (n, n / 10, n) for n in (0, 7, 14, 21)
    ]
    photo = frames[0].photo
    assert (photo.size, photo.pixels.shape) == ((96, 48), (24, 48, 3))
    assert np.abs(photo.pixels[3, 3] - np.array([255, 0, 0])).max() < 16


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_process_that_forks_after_reading_a_video_does_not_hang(clip):
    code = """
import gc, os, signal, sys
from hier_sgg.annotations.video import Video
gc.disable()
list(Video(sys.argv[1]).frames(1))
if not os.fork():
    signal.alarm(20), gc.collect(), os._exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    subprocess.run([sys.executable, "-c", code, clip], check=True)


def test_a_reader_goes_forwards_and_back(clip):
    read, wanted = PhotoReader(), [3, 3, 20, 19, 0]
    assert [frame_number(read(clip, scene([], frame=n)).pixels) for n in wanted] == wanted
    for frame, cause in (25, "ends before frame 25"), (None, "gives no `frame`"):
        with pytest.raises(UnreadableImage, match=cause):
            read(clip, scene([], frame=frame))


@needs_ffmpeg
@pytest.mark.parametrize("mirror", [[], ["-display_hflip"]])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_phones_video_comes_as_a_player_shows_it(clip, tmp_path, degrees, mirror):
    display = "-display_rotation", degrees, *mirror
    turned = ffmpeg(*display, "-i", clip, "-c", "copy", tmp_path / "phone.MOV")
    shown = Image.open(ffmpeg("-i", turned, "-frames:v", 1, tmp_path / "shown.png"))
    photo = Video(turned).frame(0)
    assert photo.size == shown.size
    assert np.abs(photo.pixels - np.array(shown, float)).mean() < 2


@needs_ffmpeg
@pytest.mark.parametrize("matrix", ["bt709", "smpte170m"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_colours_go_by_the_videos_own_tags(tmp_path, matrix, levels):
    Image.new("RGB", (50, 32), (40, 200, 60)).save(tmp_path / "green.png")
    tags = "-colorspace", matrix, "-color_range", levels, "-pix_fmt", "yuv420p10le", "-c:v", "ffv1"
    path = ffmpeg("-i", tmp_path / "green.png", *tags, tmp_path / "green.mkv")
    assert np.abs(Video(path).frame(0).pixels - np.array([40, 200, 60])).max() <= 3


@needs_ffmpeg
def test_a_trimmed_video_and_one_of_varying_rate_are_whole(clip, tmp_path):
    one_key_frame = "-c:v", "mpeg4", "-g", 99, "-sc_threshold", 10**9
    whole = ffmpeg("-i", clip, *one_key_frame, tmp_path / "whole.mp4")
    trimmed = ffmpeg("-ss", 1.1, "-i", whole, "-c", "copy", tmp_path / "trimmed.mp4")
    options = "-vf", "select='lt(n,5)+not(mod(n,8))'", "-fps_mode", "vfr", "-c:v", "mjpeg"
    varying = ffmpeg("-i", clip, *options, tmp_path / "varying.mkv")
    for path, count in (trimmed, 14), (varying, 8):
        assert len(list(Video(path).frames(1))) == count


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", ""),
        ("a.webm", "-c:v libvpx"),
        ("a.mp4", "-movflags faststart"),
        ("fragments.mp4", "-g 5 -movflags frag_keyframe"),
        ("fragments.mp4", "-g 5 -movflags frag_keyframe+empty_moov"),
        ("a.avi", "-c:v libx264"),
        ("a.flv", "-ar 44100"),
    ],
)
def test_longer_sound_is_told_from_a_file_that_is_cut_off(clip, tmp_path, name, options):
    sound = "-f", "lavfi", "-i", "sine=duration=9"
    path = ffmpeg("-i", clip, *sound, *options.split(), tmp_path / name)
    frames = list(Video(path).frames(1))
    assert [frame_number(frame.photo.pixels) for frame in frames] == list(range(25))
    assert [frame.time for frame in frames[1:]] == pytest.approx(np.arange(1, 25) / 10, abs=0.11)
    with av.open(str(path)) as whole:
        cut = [packet.pos for packet in whole.demux(video=0)][17]
    path.write_bytes(path.read_bytes()[: cut + 5])
    numbers = []
    with pytest.raises(UnreadableImage, match=rf"{name}: .*(cut|breaks) off"):
        numbers.extend(frame.number for frame in Video(path).frames(1))
    assert 12 <= len(numbers) <= 18


@needs_ffmpeg
def test_joined_clips_are_all_read_and_their_clock_runs_on(clip, tmp_path):
    parts = [
        ffmpeg("-i", clip, "-c:v", "libx264", *options.split(), tmp_path / f"{i}.mts")
        for i, options in enumerate(("", "-streamid 0:700 -s 64x64", "-output_ts_offset 500"))
    ]
    (joined := tmp_path / "joined.MTS").write_bytes(b"".join(path.read_bytes() for path in parts))
    assert [frame.time for frame in Video(joined).frames(1)] == pytest.approx(np.arange(75) / 10)
    assert [frame.number for frame in Video(joined).frames(None)] == list(range(0, 75, 10))


@needs_ffmpeg
@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_recording_may_begin_between_key_frames(clip, tmp_path, codec):
    path = ffmpeg("-i", clip, "-c:v", codec, "-g", 10, "-sc_threshold", 0, tmp_path / "tv.ts")
    with av.open(str(path)) as whole:
        start = [packet.pos for packet in whole.demux(video=0)][3]
    path.write_bytes(path.read_bytes()[start:])
    assert [frame_number(f.photo.pixels) for f in Video(path).frames(1)][-15:] == [*range(10, 25)]


@needs_ffmpeg
def test_a_frame_a_second_goes_by_the_clock(clip, tmp_path):
    slowing = "-vf", "setpts='if(lt(N,20),N/20,N-19)/TB'", "-fps_mode", "vfr", "-c:v", "mjpeg"
    path = ffmpeg("-i", clip, *slowing, "-enc_time_base", "1/100", tmp_path / "slowing.mkv")
    times = {frame.number: frame.time for frame in Video(path).frames(None)}
    assert times == {0: 0, 20: 1, 21: 2, 22: 3, 23: 4, 24: 5}


def test_a_video_that_is_cut_off_gives_its_frames_and_is_then_named(tmp_path):
    path = write_video(tmp_path / "cut.avi")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames = Video(path).frames(1)
    assert [frame_number(next(frames).photo.pixels) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(UnreadableImage, match=r"cut\.avi: .*(cut|breaks) off"):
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


def write_noise(path, codec, count=96):
    """Frames that all differ, with a key frame every 8 and others that are stored out of order."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 25, {"g": "8", "bf": "2"}, width=32, height=32)
        noise = np.random.default_rng(0).integers(256, size=(32, 32 + count, 3), dtype=np.uint8)
        for number in range(count):
            pixels = noise[:, number : number + 32].copy()
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "seeks"),
    [
        ("a.mp4", "h264", True),
        ("a.mkv", "h264", True),
        ("a.ts", "h264", True),
        ("a.webm", "libvpx", True),
        ("a.avi", "mpeg4", True),
        ("a.mpg", "mpeg2video", False),
        ("a.avi", "h264", False),
        ("a.h264", "h264", False),
    ],
)
def test_shuffled_frames_are_exact_and_not_read_from_the_start(
    tmp_path, clip, monkeypatch, name, codec, seeks
):
    path, decode, decoded = write_noise(tmp_path / name, codec), video._decode, []
    frames, read = list(Video(path).frames(1)), PhotoReader()
    monkeypatch.setattr(video, "_decode", lambda *x: (decoded.append(0) or f for f in decode(*x)))
    for turn, number in enumerate(np.random.default_rng(0).permutation(len(frames))[:40].tolist()):
        if turn % 8 == 7:
            read(clip, scene([], frame=0))  # Another video comes between.
        photo = read(path, scene([], frame=number))
        assert np.array_equal(photo.pixels, frames[number].photo.pixels)
        assert read.time == pytest.approx(frames[number].time)
    assert not seeks or len(decoded) < 96 + 40 * 16


def test_a_clip_that_was_joined_to_itself_keeps_its_frame_numbers(tmp_path):
    path = write_noise(tmp_path / "twice.ts", "h264", 32)
    path.write_bytes(path.read_bytes() * 2)
    read = PhotoReader()
    for number in (63, 20, 50, 9, 40):
        read(path, scene([], frame=number))
        assert read.time == pytest.approx(number / 25)


def test_a_decoders_messages_stay_out_of_python_where_they_could_deadlock(clip):
    def messages(text):
        with av.logging.Capture() as captured:
            av.logging.log(av.logging.ERROR, "decoder", text)
        return len(captured)

    av.logging.set_level(av.logging.ERROR)  # As importing torchvision does.
    assert messages("before")
    Video(clip)
    assert not messages("after")
