"""Turning any name into one short line that some font on this machine can draw."""

import logging
import os
import subprocess
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from PIL.ImageFont import FreeTypeFont

logger = logging.getLogger(__name__)

_LONGEST = 200  # Characters; more fit on no line.
_WIDE_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "malgun.ttf")  # macOS and Windows lack fontconfig.


@dataclass(frozen=True)
class Text:
    string: str
    font: FreeTypeFont
    width: float


@lru_cache(maxsize=4096)
def typeset(
    name: str, size: int, max_width: float = 190, *, bold: bool = False, suffix: str = ""
) -> Text:
    """`name`, cut with an ellipsis to `max_width` pixels, followed by `suffix`."""
    name = unicodedata.normalize("NFC", name[:_LONGEST])
    name = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in name)
    font = next((font for font in _fonts(name, size, bold) if not _missing(font, name)), None)
    if font is None:
        # Empty rectangles would make all such names look alike.
        _warn_of_missing_font()
        font = _default_font(size, bold)
        name = "".join(f"\\u{ord(c):04x}" if _missing(font, c) else c for c in name)
    while (width := font.getlength(name)) > max_width:
        name = name[: min(int(len(name) * max_width / width), len(name) - 2)].rstrip() + "…"
    directions = set(map(unicodedata.bidirectional, name))
    right_to_left = directions & {"R", "AL"} and not directions & {"L", "EN", "AN"}
    if right_to_left and font.layout_engine == ImageFont.Layout.BASIC:
        name = name[::-1]
    return Text(name + suffix, font, font.getlength(name + suffix))


def write(image: Image.Image, x: int, baseline: int, text: Text, color: str) -> None:
    """Write the text onto the image, from `x` rightwards."""
    stencil, left, top = _stencil(text)
    image.paste(color, (x + left, baseline + top), stencil)


@lru_cache(maxsize=4096)
def _stencil(text: Text) -> tuple[Image.Image, int, int]:
    """The letters' opacity, and its top left corner as seen from the start of the baseline."""
    left, top, right, bottom = map(int, text.font.getbbox(text.string, anchor="ls"))
    stencil = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(stencil).text((-left, -top), text.string, 255, text.font, "ls")
    return stencil, left, top


@cache
def _load(path: str, size: int) -> FreeTypeFont:
    return ImageFont.truetype(path, size)


@cache
def _default_font(size: int, bold: bool) -> FreeTypeFont:
    """DejaVu Sans, as shipped with matplotlib, which is too slow to import."""
    spec = find_spec("matplotlib")
    folder = Path(spec.origin).parent / "mpl-data/fonts/ttf" if spec and spec.origin else Path()
    # Where the file is not there, Pillow looks for its name among the system's fonts.
    return _load(str(folder / f"DejaVuSans{'-Bold' if bold else ''}.ttf"), size)


def _fonts(name: str, size: int, bold: bool) -> Iterator[FreeTypeFont]:
    """Fonts to try, in order. The system is asked only if the default will not do."""
    yield _default_font(size, bold)
    for path in (os.environ.get("HIER_SGG_FONT"), _ask_fontconfig(name), *_WIDE_FONTS):
        if path and (font := _load_if_present(path, size)):
            yield font


@cache
def _load_if_present(path: str, size: int) -> FreeTypeFont | None:
    with suppress(OSError):
        return _load(path, size)
    return None


def _ask_fontconfig(name: str) -> str | None:
    charset = " ".join(f"{ord(c):x}" for c in sorted(set(name)))
    command = ["fc-match", "--format=%{file}", f"sans:charset={charset}"]
    with suppress(OSError, subprocess.SubprocessError):
        return os.fsdecode(subprocess.run(command, capture_output=True, timeout=10).stdout)
    return None


def _missing(font: FreeTypeFont, string: str) -> bool:
    return any(_glyph(font, c) == _glyph(font, "\uffff") for c in string if not c.isspace())


@lru_cache(maxsize=4096)
def _glyph(font: FreeTypeFont, character: str) -> bytes:
    return bytes(font.getmask(character))


@cache
def _warn_of_missing_font() -> None:
    logger.warning(
        "No installed font can draw some names, so they are shown as code points. Install one "
        "(such as Noto Sans CJK), or set HIER_SGG_FONT to its file."
    )
