import io
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image, features

from hier_sgg.annotations import UnreadableImage, images, read_image
from hier_sgg.annotations.images import as_photo, image_size, read_photo
from hier_sgg.errors import InputError

PIXELS = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
UPRIGHT = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.transpose(1, 0, 2),
    6: np.rot90(PIXELS, -1),
    7: np.rot90(PIXELS, -1)[::-1],
    8: np.rot90(PIXELS),
}


def save_turned(path, orientation, mode="RGB"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).convert(mode).save(path, exif=exif)
    return path


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_images_come_upright(orientation, suffix, tmp_path):
    path, expected = save_turned(tmp_path / f"a.{suffix}", orientation), UPRIGHT[orientation]
    for size in None, expected.shape[1::-1]:
        assert np.array_equal(read_image(path, size), expected)
        assert image_size(path, size) == expected.shape[1::-1]


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_reduced_photo_is_the_average_of_the_whole(orientation, tmp_path):
    photo, whole = (
        read_photo(save_turned(tmp_path / "a.png", orientation), shorter=9),
        UPRIGHT[orientation],
    )
    expected = whole.reshape(len(whole) // 2, 2, -1, 2, 3).mean((1, 3))
    assert photo.size == whole.shape[1::-1]
    np.testing.assert_allclose(photo.pixels, expected, atol=0.5)


def test_damaged_exif_does_not_spoil_an_image(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=b"Exif\0\0 not a TIFF header")
    assert np.array_equal(read_image(tmp_path / "a.png"), PIXELS)


def test_an_image_annotated_before_rotation_stays_as_stored(tmp_path):
    path = save_turned(tmp_path / "a.jpg", 6)
    assert np.array_equal(np.rot90(read_image(path, (30, 20)), -1), read_image(path))
    assert image_size(path, (30, 20)) == (30, 20)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("RGB", (200, 10, 30), "png", (200, 10, 30)),
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
        ("L", 77, "jpg", (77, 77, 77)),
        ("1", 1, "png", (255, 255, 255)),
        ("P", (0, 0, 255), "gif", (0, 0, 255)),
        ("I;16", 100 * 257, "png", (100, 100, 100)),
        ("I;16B", 100 * 257, "tiff", (100, 100, 100)),
        ("F", 0.2, "tiff", (51, 51, 51)),
        ("RGBA", (255, 0, 0, 128), "png", (255, 127, 127)),
        ("LA", (0, 0), "png", (255, 255, 255)),
    ],
)
def test_every_mode_becomes_writable_rgb(mode, colour, suffix, expected, tmp_path):
    Image.new(mode, (16, 8), colour).save(tmp_path / f"a.{suffix}")
    array = read_image(tmp_path / f"a.{suffix}")
    assert (array.shape, array.dtype, array.flags.writeable) == ((8, 16, 3), np.uint8, True)
    assert np.abs(array.astype(int) - expected).max() <= 1


def test_unreadable_images_are_named(tmp_path, monkeypatch):
    Image.fromarray(PIXELS).save(whole := tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:-200])
    (tmp_path / "empty.jpg").touch()
    for name, cause in ("cut", "truncated"), ("empty", "not an image"), ("none", "No such file"):
        with pytest.raises(UnreadableImage, match=rf"{name}\.jpg: .*{cause}"):
            read_image(tmp_path / f"{name}.jpg")
    monkeypatch.setattr(images, "MAX_PIXELS", 599)
    with pytest.raises(UnreadableImage, match="30×20 is over 599 pixels"):
        read_image(whole)


@pytest.mark.parametrize("mode", ["L", "CMYK", "P", "RGBA"])
def test_an_uncompressed_tiff_comes_upright_in_every_mode(mode, tmp_path):
    expected = np.rot90(np.array(Image.fromarray(PIXELS).convert(mode).convert("RGB")), -1)
    path = save_turned(tmp_path / "a.tif", 6, mode)
    assert np.array_equal(read_image(path), expected)
    with Image.open(path) as image:
        assert np.array_equal(as_photo(image).pixels, expected)


RAMP = np.tile(np.arange(256), (2, 1))


@pytest.mark.parametrize(
    ("kind", "black", "white", "suffix"),
    [
        *((np.uint16, 0, 2**bits - 1, "png") for bits in (8, 10, 12, 14, 16)),
        *((np.int32, 0, 2**bits - 1, "tif") for bits in (8, 12, 24, 31)),
        (np.int32, -1024, 3071, "tif"),
        *((np.float32, 0, white, "tif") for white in (1, 1.02, 255, 4095)),
    ],
)
def test_deep_greyscale_runs_from_black_to_white(kind, black, white, suffix, tmp_path):
    Image.fromarray((black + RAMP / 255 * (white - black)).astype(kind)).save(
        tmp_path / f"a.{suffix}"
    )
    assert np.abs(read_image(tmp_path / f"a.{suffix}")[..., 0] - RAMP).max() <= 1


@pytest.mark.parametrize(
    ("suffix", "options", "white"),
    [
        ("png", {"icc_profile": b"grey"}, 65535),
        ("tif", {"icc_profile": b"grey"}, 65535),
        ("tif", {"tiffinfo": {ExifTags.Base.MaxSampleValue: 16383}}, 16383),
        ("pgm", {}, 65535),
    ],
)
def test_a_dark_photo_stays_dark_where_its_file_says_what_white_is(
    suffix, options, white, tmp_path
):
    dark = RAMP // 20
    Image.fromarray((dark / 255 * white).astype(np.uint16)).save(
        tmp_path / f"a.{suffix}", **options
    )
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}")[..., 0], dark)


def test_unsigned_32_bit_greyscale_does_not_wrap_around():
    file = io.BytesIO()
    Image.fromarray((RAMP * 0x01010101).astype(np.uint32).view(np.int32)).save(file, "TIFF")
    signed, unsigned = (struct.pack("<HHIH", 339, 3, 1, form) for form in (2, 1))  # SampleFormat.
    assert np.array_equal(read_image(file.getvalue().replace(signed, unsigned))[..., 0], RAMP)


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
@pytest.mark.parametrize(("suffix", "plugin"), [("HEIC", "pillow_heif"), ("avif", "pillow_avif")])
def test_a_phones_formats_are_read_upright(suffix, plugin, orientation, tmp_path):
    if not (suffix == "avif" and features.check("avif")):
        pytest.importorskip(plugin)
    images._formats()  # Registers the writers too.
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    blocks = Image.fromarray(PIXELS[:2, :3]).resize((96, 64), Image.Resampling.NEAREST)
    for name in "a.png", f"a.{suffix}":
        blocks.save(tmp_path / name, exif=exif.tobytes(), quality=95)
    expected, path = read_image(tmp_path / "a.png"), tmp_path / f"a.{suffix}"
    assert image_size(path) == expected.shape[1::-1]
    assert np.abs(read_image(path) - expected.astype(int)).mean() < 6


def test_every_suffix_of_a_format_that_is_read_is_known():
    formats = images._formats()
    suffixes = {suffix for suffix, name in Image.registered_extensions().items() if name in formats}
    assert {".jpe", ".jp2", ".ppm"} <= suffixes <= set(images.SUFFIXES)


def test_every_way_to_give_a_photo_gives_the_same_one_in_any_thread(tmp_path):
    path = save_turned(tmp_path / "a.png", 6)
    data, (source, sink) = path.read_bytes(), os.pipe()
    os.write(sink, data)
    os.close(sink)
    (just_written := io.BytesIO()).write(data)
    with path.open("rb") as file, open(source, "rb") as pipe, Image.open(path) as image:
        ways = [path, str(path), data, bytearray(data), memoryview(data), UPRIGHT[6]] * 10
        ways += [file, pipe, just_written, image, read_photo(path)]
        with ThreadPoolExecutor(4) as pool:
            for photo in pool.map(as_photo, ways):
                assert photo.size == (20, 30)
                assert np.array_equal(photo.pixels, UPRIGHT[6])
        assert not file.closed


def test_what_is_no_photo_is_refused_with_the_cause(tmp_path):
    path = save_turned(tmp_path / "a.png", 1)
    (closed := io.BytesIO()).close()
    with path.open() as text:
        for image, cause in [
            (b"", "the 0 bytes: not an image"),
            (path.read_bytes()[:500], "the 500 bytes: .*truncated"),
            (text, r"a\.png: it is open as text"),
            (closed, "the open file: .*closed"),
            (Image.open(io.BytesIO(path.read_bytes()[:500])), "the PIL image: .*truncated"),
            (PIXELS / 255, r"uint8 RGB array, not \(20, 30, 3\) float64"),
            ([path], "for several"),
            (None, "expected a path"),
        ]:
            with pytest.raises(InputError, match=cause):
                as_photo(image)
