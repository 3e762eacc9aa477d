"""Decoding images as they really are."""

import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph

from .fit import Size, graph_misfit, misfit, same_shape

T = TypeVar("T")

SHORTER_SIDE = 1000  # Large photos are decoded down to this, which is more than a picture shows.
MAX_PIXELS = 256_000_000
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff")
HEIF_SUFFIXES = (".heic", ".heif")  # Phones write these, and Pillow cannot decode them.
# Pillow knows more, but hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "JPEG2000", "AVIF")
# By EXIF orientation. From 5 on, they swap width and height.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's own limit refuses the photos of a 200-megapixel phone.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class UnreadableImage(InputError):
    """An image file is missing, damaged, too large or not the one that was annotated."""


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo or a video's frame, perhaps decoded at a fraction of its size.

    Attributes:
        pixels: (H, W, 3) uint8 RGB.
        size: the (width, height) whose pixels boxes are given in: the upright original's, or its
            record's if the photo was resized after it was annotated.
    """

    pixels: np.ndarray
    size: Size

    @classmethod
    def of(cls, image: Image.Image | np.ndarray, size: Size | None = None) -> "Photo":
        pixels = image if isinstance(image, np.ndarray) else np.array(image)
        return cls(pixels, size or (pixels.shape[1], pixels.shape[0]))

    def under(self, graph: SceneGraph, name: StrPath) -> "Photo":
        """The photo at the size that the graph's boxes were drawn at. Raises if they misfit."""
        if cause := graph_misfit(graph, self.size):
            raise UnreadableImage(f"{name}: {cause}")
        return Photo(self.pixels, graph.size or self.size)


def read_image(path: StrPath, size: Size | None = None) -> np.ndarray:
    """Decode an image to a writable H×W×3 uint8 RGB array, upright by its EXIF orientation.

    Args:
        size: the (width, height) in the image's record, whose boxes are then pixels of the result.
            An image of that shape is resized to it, and one of another shape is refused. If it has
            that shape only before rotation, the boxes were drawn then, and it is left as stored.
    """
    photo = read_photo(path, size)
    if photo.pixels.shape[1::-1] == photo.size:
        return photo.pixels
    return np.array(Image.fromarray(photo.pixels).resize(photo.size))


def read_photo(path: StrPath, size: Size | None = None, shorter: int | None = None) -> Photo:
    """As `read_image`, but not resized to `size`, which only becomes the photo's.

    With `shorter`, it is reduced by a whole factor while its shorter side stays that long.
    A JPEG is then never decoded at its full size, which saves most of the time and memory.
    """
    with _opened(path) as image:
        orientation = _orientation(image, size)
        original = _turned_size(image, orientation)
        if cause := misfit(size, original):
            raise ValueError(cause)
        if shorter:
            image.draft(None, (shorter, shorter))
        turn, rgb = _TURNS.get(orientation), reduce(to_rgb(image), shorter)
        return Photo.of(rgb if turn is None else rgb.transpose(turn), size or original)


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Each item is made on another thread while the caller has the one before. None is no item."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def reduce(image: Image.Image, shorter: int | None) -> Image.Image:
    """Average over the largest squares that leave the shorter side at least `shorter` long."""
    factor = min(image.size) // shorter if shorter else 1
    return image.reduce(factor) if factor > 1 else image


def image_size(path: StrPath, size: Size | None = None) -> Size:
    """The (width, height) in the file's header, turned as `read_image(path, size)` turns it."""
    with _opened(path) as image:
        return _turned_size(image, _orientation(image, size))


def _turned_size(image: Image.Image, orientation: int) -> Size:
    return (image.height, image.width) if orientation >= 5 else image.size


@contextmanager
def _opened(path: StrPath) -> Iterator[Image.Image]:
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width}×{image.height} is over {MAX_PIXELS:,} pixels")
            yield image
    except Image.UnidentifiedImageError:
        if Path(path).suffix.lower() in HEIF_SUFFIXES:
            raise UnreadableImage(f"{path}: HEIF cannot be read; save it as a JPEG") from None
        raise UnreadableImage(f"{path}: not an image, or its header is damaged") from None
    except MemoryError:
        raise UnreadableImage(f"{path}: there is not enough free memory to decode it") from None
    except Exception as error:  # Decoders raise errors of many kinds on damaged files.
        raise UnreadableImage(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _orientation(image: Image.Image, size: Size | None) -> int:
    """The EXIF orientation to apply; 1 is none."""
    if image.format == "TIFF":  # Pillow turns these upright by itself.
        return 1
    try:
        # The method of PNG decodes all the pixels, in search of a tag that browsers would ignore.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # Damaged metadata does not spoil the pixels.
        return 1
    if orientation not in _TURNS:
        return 1
    as_stored = size and same_shape(size, image.size) and not same_shape(size, image.size[::-1])
    annotated_as_stored = orientation >= 5 and as_stored
    return 1 if annotated_as_stored else orientation


def to_rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB from any mode, on white where it is transparent."""
    if image.mode[0] in "IF":  # Deep greyscale, which `convert` would clip at 255.
        grey = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" or grey.max() > 255 else 255 if grey.max() > 1 else 1
        image = Image.fromarray((grey * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
