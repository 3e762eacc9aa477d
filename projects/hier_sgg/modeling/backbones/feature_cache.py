"""A frozen backbone's output, kept on disk so that each training image passes through it once."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from hier_sgg.files import atomic_write, cache_dir

Tensors = dict[str, Tensor]
_OTHER = "other."  # Before the name of a stored tensor that is no map.


def digest(tensors: Iterable[Tensor], text: str = "") -> str:
    """A name for the shapes and values of `tensors`, and for `text`."""
    hashed = hashlib.sha256(text.encode())
    for tensor in tensors:
        hashed.update(f"{tensor.shape}{tensor.dtype}".encode())
        hashed.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:32]


class FeatureCache:
    """Entries are named by the pixels that went in, so no entry can be stale.

    Once all backbones' entries fill `max_bytes`, the oldest of the other backbones go. When only
    ours are left, nothing more is added: training reads in cycles, so evicting would never hit.

    Args:
        key: stands for the backbone's weights and all else that its output depends on.
    """

    def __init__(self, key: str, max_bytes: float) -> None:
        self.folder = cache_dir("features") / key
        entries = []
        for path in self.folder.parent.glob("*/*.safetensors"):
            with suppress(FileNotFoundError):
                entries.append((path.stat().st_mtime, path.stat().st_size, path))
        self.room = max_bytes - sum(size for _, size, _ in entries)
        entries.sort(reverse=True)
        self.evictable = [(size, path) for _, size, path in entries if path.parent != self.folder]

    def get(
        self, image: Tensor, compute: Callable[[], tuple[Tensors, Tensors]], device: torch.device
    ) -> tuple[Tensors, Tensors]:
        """The (1, D, h, w) maps of `image` and any other tensors: from disk, or from `compute`."""
        path = self.folder / f"{digest([image])}.safetensors"
        try:
            stored = safetensors.torch.load_file(os.fspath(path))
        except (OSError, SafetensorError):
            maps, others = compute()
            stored = {name: x.permute(0, 2, 3, 1).contiguous() for name, x in maps.items()}
            stored |= {_OTHER + name: x.contiguous() for name, x in others.items()}
            self._add(path, stored)
        maps, others = {}, {}
        for name, x in stored.items():
            if name.startswith(_OTHER):
                others[name.removeprefix(_OTHER)] = x.to(device)
            else:
                maps[name] = x.to(device).permute(0, 3, 1, 2)
        return maps, others

    def _add(self, path: Path, features: Tensors) -> None:
        if not self.evictable and self.room < sum(x.nbytes for x in features.values()):
            return
        data = safetensors.torch.save(features)
        try:
            while self.evictable and self.room < len(data):
                size, old = self.evictable.pop()
                old.unlink(missing_ok=True)
                self.room += size
            if self.room >= len(data):
                with atomic_write(path) as temporary:
                    temporary.write_bytes(data)
                self.room -= len(data)
        except OSError as error:
            logging.getLogger(__name__).warning(f"No more features are cached: {error}")
            self.room, self.evictable = 0, []
