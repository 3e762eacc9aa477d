"""Making decoded pixels 8-bit RGB, upright, and no larger than they need be."""

import numpy as np
from PIL import ExifTags, Image

# By EXIF orientation. From 5 on, they swap width and height.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_WHITE = 2**16 - 1


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """Undo an EXIF orientation."""
    return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def reduce(image: Image.Image, shorter: int | None) -> Image.Image:
    """Average over the largest squares that leave the shorter side at least `shorter` long."""
    factor = min(image.size) // shorter if shorter else 1
    return image.reduce(factor) if factor > 1 else image


def to_rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB from any mode, on white where it is transparent."""
    if image.mode[0] in "IF":  # Deep greyscale, which `convert` would clip at 255.
        image = _to_8_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_8_bits(image: Image.Image) -> Image.Image:
    """White is what the file states. But cameras store 10, 12 or 14 bits in 16 or 32 without
    saying so, and then it is the top of the smallest even depth that holds the values.

    For floats it is 1, or the highest value if that is more. Black is 0, or the lowest value if
    that is less.
    """
    stated, grey = _stated_white(image), np.asarray(image)
    tags = getattr(image, "tag_v2", None)
    if grey.dtype == np.int32 and tags and tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1:
        grey = grey.view(np.uint32)  # Pillow reads an unsigned TIFF as if it were signed.
    finite = np.isfinite(grey)
    black = float(grey.min(initial=0, where=finite))
    span = float(grey.max(initial=0, where=finite)) - black
    if image.mode == "F":
        white = max(span, 1)
    elif stated and span <= stated:
        white = stated
    else:
        white = next(2**bits - 1 for bits in range(8, 34, 2) if span < 2**bits)
        white = min(white, np.iinfo(grey.dtype).max - black)
    scaled = (grey.astype(np.float32) - black) * (255 / white)
    return Image.fromarray(np.nan_to_num(scaled.clip(0, 255)).round().astype(np.uint8))


def _stated_white(image: Image.Image) -> int | None:
    """The value of white, if the file says more than how wide its numbers are."""
    tags = getattr(image, "tag_v2", {})
    if white := tags.get(ExifTags.Base.MaxSampleValue):
        return white[0] if white[0] < _WHITE else None  # Writers fill in the top of the width.
    if tags.get(ExifTags.Base.BitsPerSample) == (12,):
        return 2**12 - 1
    # An editor saves its gamma or a profile. A PGM names its white, which Pillow moves to the top.
    is_managed = not image.info.keys().isdisjoint(("gamma", "srgb", "icc_profile"))
    return _WHITE if is_managed or image.format == "PPM" else None
