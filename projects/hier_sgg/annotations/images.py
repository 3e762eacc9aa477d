"""Finding image files, and decoding them as they really are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath

Size = tuple[int, int]  # Width, height.

MAX_PIXELS = 256_000_000
SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff")
# Pillow knows more, but hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "JPEG2000", "AVIF")

# Pillow's own limit refuses the photos of a 200-megapixel phone.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class UnreadableImage(InputError):
    """An image file is missing, damaged or too large."""


@dataclass(frozen=True)
class ImageFolders:
    """The folders in which a data set's images are looked for, in order."""

    folders: tuple[Path, ...]

    def find(self, file_name: str) -> Path:
        """The file of that name, else of that stem; if there is none, where it should be."""
        for name in _spellings(file_name):
            for folder in self.folders:
                if os.path.isfile(path := os.path.join(folder, name)):
                    return Path(path)
        return self.folders[0] / file_name


def _spellings(file_name: str) -> Iterator[str]:
    yield file_name
    stem, own = os.path.splitext(file_name.replace("\\", "/"))
    if own.lower() not in SUFFIXES:
        stem += own
    for suffix in dict.fromkeys((own, own.lower(), own.upper(), *SUFFIXES)):
        yield stem + suffix


def read_image(path: StrPath, size: Size | None = None) -> np.ndarray:
    """Decode an image to a writable H×W×3 uint8 RGB array, upright by its EXIF orientation.

    Args:
        size: the (width, height) in the image's record. If that is the size before rotation and
            not the size after it, the boxes were drawn before rotation, and the pixels are
            returned as stored. Any other disagreement is taken as a mistake in the record:
            nothing is resized. Either way, the record's boxes are pixels of the returned array.
    """
    with _opened(path) as image:
        if not _annotated_as_stored(image, size):
            ImageOps.exif_transpose(image, in_place=True)
        return np.array(_to_rgb(image))


def image_size(path: StrPath, size: Size | None = None) -> Size:
    """The (width, height) of what `read_image(path, size)` returns, from the file's header."""
    with _opened(path) as image:
        if _lies_on_its_side(image) and not _annotated_as_stored(image, size):
            return image.height, image.width
        return image.size


@contextmanager
def _opened(path: StrPath) -> Iterator[Image.Image]:
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width}×{image.height} is over {MAX_PIXELS:,} pixels")
            yield image
    except Image.UnidentifiedImageError:
        raise UnreadableImage(f"{path}: not an image, or its header is damaged") from None
    except Exception as error:  # Decoders raise errors of many kinds on damaged files.
        raise UnreadableImage(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _lies_on_its_side(image: Image.Image) -> bool:
    # Pillow turns a TIFF upright by itself.
    return image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def _annotated_as_stored(image: Image.Image, size: Size | None) -> bool:
    return size == image.size and image.width != image.height and _lies_on_its_side(image)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # Deep greyscale, which `convert` would clip at 255.
        grey = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" or grey.max() > 255 else 255 if grey.max() > 1 else 1
        image = Image.fromarray((grey * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
