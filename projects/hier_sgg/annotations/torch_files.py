"""Reading what `torch.save` wrote, without torch, and without running any code from the file.

`torch.load` would hold a file of torch 1.5 or older in memory, and SGDet's results take tens of
gigabytes. Here a tensor is a view of the mapped file, in either of the two formats.
"""

import pickle
import struct
import zipfile
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import numpy as np

from hier_sgg.errors import InputError

from .source import Source

_OLD_START = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)
_DTYPES = {"Double": "<f8", "Float": "<f4", "Half": "<f2", "Long": "<i8", "Int": "<i4"}
_DTYPES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}


def is_torch_file(start: bytes) -> bool:
    return start.startswith(_OLD_START) or (start.startswith(b"PK") and b"/data.pkl" in start)


class _Storage(NamedTuple):
    dtype: str
    key: str


class Tensor(NamedTuple):
    """Where a tensor is in its storage, in elements. `TorchFile.array` reads it."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Saved:
    """Stands in for an object of one of the expected classes, and has only its attributes."""


class _Unpickler(pickle.Unpickler):
    """Nothing is imported: a name in the file gives one of a few stand-ins, or is refused."""

    def __init__(self, file: IO[bytes], classes: tuple[str, ...], dtypes: dict[str, str]) -> None:
        super().__init__(file)
        self._classes, self._dtypes = classes, dtypes

    def find_class(self, module: str, name: str) -> Any:
        if name in self._classes:
            return Saved
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: Tensor(*arguments[:4])
        if module in ("torch", "torch.cuda") and name.removesuffix("Storage") in _DTYPES:
            return _DTYPES[name.removesuffix("Storage")]
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and no code is run from it")

    def persistent_load(self, saved_id: Any) -> _Storage:
        _, dtype, key, *_ = saved_id
        self._dtypes[key] = dtype
        return _Storage(dtype, key)


class TorchFile:
    """A file of plain values, tensors, and objects whose classes have one of the names `classes`.

    Attributes:
        content: what was saved, with a `Tensor` for each tensor and a `Saved` for each object.
    """

    def __init__(self, source: Source, classes: tuple[str, ...]) -> None:
        self._bytes, self._classes = source.content, classes
        self._dtypes: dict[str, str] = {}
        self._storages: dict[str, slice] = {}
        with source.path.open("rb") as file:
            try:
                self.content = (self._read_zip if self._bytes[:2] == b"PK" else self._read)(file)
            except Exception as error:  # A damaged pickle may raise anything.
                raise InputError(f"{source.path} cannot be read: {error}") from None

    def array(self, tensor: Tensor) -> np.ndarray:
        """A read-only view. Raises ValueError or TypeError if it is not inside its storage."""
        dtype, key = tensor.storage
        size = np.dtype(dtype).itemsize
        strides = [stride * size for stride in tensor.strides]
        if 0 in tensor.shape:
            return np.zeros(tensor.shape, dtype)
        data = self._bytes[self._storages[key]]
        return np.ndarray(tensor.shape, dtype, data, tensor.offset * size, strides)

    def _load(self, file: IO[bytes]) -> Any:
        return _Unpickler(file, self._classes, self._dtypes).load()

    def _read(self, file: IO[bytes]) -> Any:
        """Five pickles, the last with the storages' keys. Then each one's length and elements."""
        *_, content, keys = (self._load(file) for _ in range(5))
        end = file.tell()
        for key in keys:
            start, length = end + 8, int.from_bytes(self._bytes[end : end + 8], "little")
            end = start + length * np.dtype(self._dtypes[key]).itemsize
            self._storages[key] = slice(start, end)
        if end > len(self._bytes):
            raise EOFError("it is cut off")
        return content

    def _read_zip(self, file: IO[bytes]) -> Any:
        """One folder, with data.pkl and each storage as data/KEY."""
        archive = zipfile.ZipFile(file)
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        with archive.open(members["data.pkl"]) as pickled:
            content = self._load(pickled)
        for key in self._dtypes:
            member = members[f"data/{key}"]
            if member.compress_type != zipfile.ZIP_STORED:
                raise ValueError("it was compressed after torch saved it")
            # A member's header has 30 bytes, and ends with the lengths of two fields that follow.
            lengths = struct.unpack_from("<HH", self._bytes, member.header_offset + 26)
            start = member.header_offset + 30 + sum(lengths)
            self._storages[key] = slice(start, start + member.file_size)
        return content
