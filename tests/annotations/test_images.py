import numpy as np
import pytest
from PIL import ExifTags, Image

from hier_sgg.annotations import UnreadableImage, images, read_image
from hier_sgg.annotations.images import image_size, read_photo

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


def save_turned(path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).save(path, exif=exif)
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
