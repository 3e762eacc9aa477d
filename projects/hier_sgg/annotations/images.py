"""Decoding images as they really are."""

import io
import os
import struct
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import IO, TypeVar

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, features

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath
from hier_sgg.structures import SceneGraph

from .fit import Size, graph_misfit, misfit, same_shape
from .pixels import TURNS, reduce, to_rgb, upright

T = TypeVar("T")
_Bytes = bytes | bytearray | memoryview
ImageFile = StrPath | _Bytes | IO[bytes]

SHORTER_SIDE = 1000  # Large photos are decoded down to this, which is more than a picture shows.
MAX_PIXELS = 256_000_000
# Pillow knows more formats, but hands some of them to outside programs.
_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png", ".apng"),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "DIB": (".dib",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm", ".pfm"),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    "AVIF": (".avif", ".avifs"),
    "HEIF": (".heic", ".heif", ".hif", ".heics", ".heifs"),
}
SUFFIXES = tuple(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
_PLUGINS = {"HEIF": "pillow-heif", "AVIF": "pillow-avif-plugin"}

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


ImageLike = ImageFile | Image.Image | np.ndarray | Photo


def as_photo(image: ImageLike, size: Size | None = None, shorter: int | None = None) -> Photo:
    """A photo from a path, a file's bytes, an open file, a PIL image or an H×W×3 uint8 RGB array.

    `size` and `shorter` are as in `read_photo`. Only a file is reduced.
    """
    if isinstance(image, Photo):
        return image
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(f"expected an H×W×3 uint8 RGB array, not {image.shape} {image.dtype}")
        if cause := misfit(size, (image.shape[1], image.shape[0])):
            raise UnreadableImage(f"the array: {cause}")
        return Photo.of(image, size)
    if isinstance(image, Image.Image):
        with _blaming(getattr(image, "filename", "") or "the PIL image"):
            _load_unmapped(image)
            return _decode(image, size, None)
    if isinstance(image, str | os.PathLike | _Bytes) or hasattr(image, "read"):
        return read_photo(image, size, shorter)
    kinds = "a path, bytes, an open file, a PIL image or an array"
    hint = "; for several, call predictor.batch" if isinstance(image, list | tuple) else ""
    raise InputError(f"expected {kinds}, not {type(image)}{hint}")


def read_image(path: ImageFile, size: Size | None = None) -> np.ndarray:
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


def read_photo(path: ImageFile, size: Size | None = None, shorter: int | None = None) -> Photo:
    """As `read_image`, but not resized to `size`, which only becomes the photo's.

    With `shorter`, it is reduced by a whole factor while its shorter side stays that long.
    A JPEG is then never decoded at its full size, which saves most of the time and memory.
    `path` may also be a file's bytes, or an open file, which is read from its start and left open.
    """
    with _opened(path) as image:
        return _decode(image, size, shorter)


def _decode(image: Image.Image, size: Size | None, shorter: int | None) -> Photo:
    orientation = _orientation(image, size)
    original = _turned_size(image, orientation)
    if cause := misfit(size, original):
        raise ValueError(cause)
    if shorter:
        image.draft(None, (shorter, shorter))
    return Photo.of(upright(reduce(to_rgb(image), shorter), orientation), size or original)


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Each item is made on another thread while the caller has the one before. None is no item."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def image_size(path: StrPath, size: Size | None = None) -> Size:
    """The (width, height) in the file's header, turned as `read_image(path, size)` turns it."""
    with _opened(path) as image:
        return _turned_size(image, _orientation(image, size))


def _turned_size(image: Image.Image, orientation: int) -> Size:
    return (image.height, image.width) if orientation >= 5 else image.size


@contextmanager
def _opened(source: ImageFile) -> Iterator[Image.Image]:
    with ExitStack() as stack:
        file: IO[bytes]
        if isinstance(source, str | os.PathLike):
            stack.enter_context(_blaming(source))
            file = stack.enter_context(open(source, "rb"))  # For why, see `_load_unmapped`.
        elif isinstance(source, _Bytes):
            file = io.BytesIO(source)
            stack.enter_context(_blaming(f"the {file.seek(0, os.SEEK_END):,} bytes"))
        else:
            file, name = source, getattr(source, "name", None)
            stack.enter_context(_blaming(name if isinstance(name, str) else "the open file"))
            if isinstance(file.read(0), str):
                raise ValueError('it is open as text; open it with "rb"')
        image = stack.enter_context(Image.open(file, formats=_formats()))
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"{image.width}×{image.height} is over {MAX_PIXELS:,} pixels")
        yield image


@contextmanager
def _blaming(name: StrPath) -> Iterator[None]:
    try:
        yield
    except Image.UnidentifiedImageError:
        cause = "not an image, or its header is damaged"
        for kind, package in _PLUGINS.items():
            if kind not in _formats() and str(name).lower().endswith(_FORMATS[kind]):
                cause = f"to read {kind}, run `pip install {package}`"
        raise UnreadableImage(f"{name}: {cause}") from None
    except MemoryError:
        raise UnreadableImage(f"{name}: there is not enough free memory to decode it") from None
    except Exception as error:  # Decoders raise errors of many kinds on damaged files.
        raise UnreadableImage(f"{name}: {getattr(error, 'strerror', None) or error}") from None


@cache
def _formats() -> tuple[str, ...]:
    """Those that can be read here. Neither plug-in has a conda-forge build for our Python."""
    Image.init()
    with suppress(ImportError):
        import_module("pillow_heif").register_heif_opener(thumbnails=False, depth_images=False)
    if not features.check("avif"):  # PyPI's Pillow has it built in.
        with suppress(ImportError):
            import_module("pillow_avif")
    has_avif = features.check("avif") or "pillow_avif" in sys.modules
    return tuple(name for name in _FORMATS if name in Image.OPEN and (has_avif or name != "AVIF"))


def _load_unmapped(image: Image.Image) -> None:
    """Given a file's name, Pillow maps an uncompressed TIFF, and scrambles one that is turned."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        name, image.filename = image.filename, ""
        try:
            image.load()
        finally:
            image.filename = name


def _orientation(image: Image.Image, size: Size | None) -> int:
    """The EXIF orientation to apply; 1 is none."""
    if image.format == "TIFF":  # Pillow turns these upright by itself.
        return 1
    try:
        # The method of PNG decodes all the pixels, in search of a tag that browsers would ignore.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # Damaged metadata does not spoil the pixels.
        return 1
    if orientation not in TURNS:
        return 1
    as_stored = size and same_shape(size, image.size) and not same_shape(size, image.size[::-1])
    annotated_as_stored = orientation >= 5 and as_stored
    return 1 if annotated_as_stored else orientation
