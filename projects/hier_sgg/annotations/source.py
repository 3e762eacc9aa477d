"""A reader's access to its files. All that it looks at is noted, so that the cache can tell when
any of it has changed."""

import codecs
import mmap
import os
import re
import zlib
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hier_sgg.errors import InputError
from hier_sgg.structures.keys import mistaken_key

from .fit import Size
from .folders import ImageFolders
from .images import UnreadableImage, image_size

T = TypeVar("T")
Stamp = tuple[int, int, int] | None


def stamp(path: str | Path) -> Stamp:
    """Changes whenever the file does. None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def listing_stamp(folder: str | Path) -> int:
    """Changes when a file that is not hidden enters or leaves the folder."""
    names = sorted(path.name for path in Path(folder).glob("[!.]*"))
    return zlib.crc32(os.fsencode("/".join(names)))


class _Key:
    """A JSON object's key that equals no other, so that none of its values is dropped."""

    def __init__(self, text: str) -> None:
        self.text = text


def _convert(kind: type, value: Any) -> Any:
    return _Key(value) if kind is _Key else value


class Source:
    """An annotation file.

    JSON is mapped into memory and cut into its top-level items, which are decoded one at a time.
    Only the fields that a reader's types name ever become Python objects.
    """

    def __init__(self, path: Path, stamps: dict[str, Stamp] | None = None) -> None:
        self.path = path
        self.stamps = {} if stamps is None else stamps
        self.stamps[str(path)] = stamp(path)
        self.images = ImageFolders((path.parent,))
        self.listings: dict[str, int] = {}
        self.images_asked: list[str] = []
        self.photos_counted = False  # Whether the result depends on which photos there are.

    def beside(self, *names: str) -> "Source | None":
        """The first of these files that this one's folder has."""
        others = (Source(self.path.parent / name, self.stamps) for name in names)
        return next((other for other in others if other.path.is_file()), None)

    def needs(self, *names: str) -> "Source":
        if other := self.beside(*names):
            return other
        raise InputError(f"{self.path} needs {' or '.join(names)} in the same folder")

    def watch(self, folder: Path) -> None:
        """Note which files a folder has, for a reader that looks through them."""
        self.listings[str(folder)] = listing_stamp(folder)

    def image_size(self, file_name: str, recorded: Size | None = None) -> Size | None:
        """The image file's own size; None if it is missing or unreadable."""
        self.images_asked.append(file_name)
        if not os.path.isfile(path := self.images.find(file_name)):
            self.photos_counted = True
            return None
        try:
            return image_size(path, recorded)
        except UnreadableImage:
            return None

    def photos(self) -> list[Path]:
        self.photos_counted = True
        return self.images.photos()

    @cached_property
    def content(self) -> memoryview:
        with self.path.open("rb") as file:
            if not self.path.stat().st_size:
                return memoryview(b"")
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return content[3:] if content[:3] == codecs.BOM_UTF8 else content

    def lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                yield from file
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text; save it as UTF-8") from None

    def refuse_mistaken_keys(
        self, raw: Any, where: str, *expected: str, own: Collection[str] = ()
    ) -> None:
        """Raise if a JSON object, or with None the whole file, has a list under the wrong key."""
        keys = self.decode(dict[str, msgspec.Raw], raw, where)
        for key in expected:
            if cause := mistaken_key(keys, key, own):
                raise InputError(f"{self.path}{where and ', '}{where}: {cause}")

    @cached_property
    def top(self) -> dict[str, msgspec.Raw] | list[msgspec.Raw]:
        """The top-level JSON object or array, with its values left undecoded."""
        return self.members()

    def members(self, raw: msgspec.Raw | None = None, where: str = "") -> Any:
        """As `top`, for the file or a part of it. Raises if a key has two different values."""
        shape: Any = dict[_Key, msgspec.Raw] | list[msgspec.Raw]
        if isinstance(items := self.decode(shape, raw, where), list):
            return items
        members: dict[str, msgspec.Raw] = {}
        for key, value in items.items():
            if (first := members.setdefault(key.text, value)) is not value and first != value:
                cause = f"the key {key.text!r} is there twice, with different values"
                raise InputError(f"{self.path}{where and ', '}{where}: {cause}")
        return members

    def decode(self, shape: type[T], raw: msgspec.Raw | bytes | None = None, where: str = "") -> T:
        """The whole file, or one part of it."""
        text = self.content if raw is None else memoryview(raw)
        try:
            return msgspec.json.decode(text, type=shape, strict=False, dec_hook=_convert)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            message = f"{self.path}{where and ', '}{where}: {error}"
            if byte := re.search(r"\(byte (\d+)\)$", message):
                near = text[max(0, int(byte[1]) - 40) : int(byte[1]) + 15]
                message += f", near {str(near, 'utf-8', 'replace')!r}"
            raise InputError(message) from None

    def items(self, shape: type[T]) -> Iterator[tuple[str, T]]:
        """Each key of a top-level object, with its value."""
        assert isinstance(self.top, dict)
        for key, raw in self.top.items():
            yield key, self.decode(shape, raw, f"record {key!r}")

    def elements(self, shape: type[T]) -> Iterator[T]:
        """Each element of a top-level array."""
        if not isinstance(self.top, list):
            raise InputError(f"{self.path}: expected a JSON array with one record an image")
        for number, raw in enumerate(self.top, 1):
            yield self.decode(shape, raw, f"record {number}")
