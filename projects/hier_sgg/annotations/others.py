"""What only some data sets have: further columns, such as masks and tracks, and further keys.

A store keeps them as one JSON text for each image, and only if some image has any.
"""

from itertools import compress
from typing import Any

import msgspec
import numpy as np

from hier_sgg.errors import InputError


class Others(msgspec.Struct, omit_defaults=True):
    """One image's share, under `SceneGraph`'s names. A column is a list, or an array."""

    object_columns: dict[str, Any] = {}
    relation_columns: dict[str, Any] = {}
    extras: dict[str, Any] = {}
    trimmed: bool = False

    def __bool__(self) -> bool:
        return bool(self.object_columns or self.relation_columns or self.extras or self.trimmed)

    def encode(self) -> bytes:
        return _encoder.encode(self)


def _to_list(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"a data set's columns and extras cannot hold a {type(value).__name__}")


_encoder = msgspec.json.Encoder(enc_hook=_to_list)
_decoder = msgspec.json.Decoder(Others)


def select(text: bytes, objects: np.ndarray, relations: np.ndarray) -> bytes:
    """Keep the rows of an (N,) and an (R,) mask."""
    others = _decoder.decode(text)
    for columns, keep in (others.object_columns, objects), (others.relation_columns, relations):
        columns.update({name: list(compress(rows, keep)) for name, rows in columns.items()})
    return others.encode()


def graph_fields(text: Any) -> dict[str, Any]:
    """The keywords for `SceneGraph`, from bytes or a buffer."""
    others = _decoder.decode(text)
    for columns in others.object_columns, others.relation_columns:
        columns.update({name: np.fromiter(rows, object) for name, rows in columns.items()})
    return msgspec.structs.asdict(others)


def time_in(text: Any) -> float | None:
    return _decoder.decode(text).extras.get("time")
