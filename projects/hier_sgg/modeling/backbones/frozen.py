"""A frozen network, loaded when it is first called, in the form that is fastest on the device.

Its facts and its int8 graph are kept in the cache, so later starts need neither its PyTorch form
nor the library that builds it.
"""

import hashlib
import json
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from hier_sgg.files import atomic_write, cache_dir

from ..precision import full_precision, mixed_precision, uses_bfloat16, uses_int8
from .int8 import Int8Network
from .networks import Network
from .pretrained import checksum_of

logger = logging.getLogger(__name__)

T = TypeVar("T")
Call = Callable[[Tensor], tuple[Tensor, ...]]

RECIPE = 1  # Raise it with any change to what networks.py or quantization.py makes.
_loading = threading.RLock()


class Frozen:
    """It is no module, so that training, saving and moving a model never meet its weights.

    Args:
        files: the network's configs, and last its weights.
        precision: as MODEL.PRECISION.
        setting: whatever else `build` depends on.
    """

    def __init__(
        self,
        name: str,
        files: Sequence[Path],
        build: Callable[[], Network],
        precision: str,
        setting: object = None,
    ) -> None:
        self.name, self.build, self.precision = name, build, precision
        self.checksum = checksum_of(files[-1])
        sources = RECIPE, self.checksum, [path.read_bytes() for path in files[:-1]], setting
        self.key = hashlib.sha256(repr(sources).encode()).hexdigest()[:32]
        self._calls: dict[torch.device, Call] = {}
        self._spare: Network | None = None
        self.facts = _cached(f"{self.key}.json", self._describe, json.loads)

    def __repr__(self) -> str:
        return f"Frozen({self.key}, {self.precision})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_calls": {}, "_spare": None}

    def __call__(self, images: Tensor) -> tuple[Tensor, ...]:
        if images.device not in self._calls:
            with _loading:
                if images.device not in self._calls:
                    self._calls[images.device] = self._open(images.device)
        with mixed_precision(self.precision, images.device):  # Its weights may be in bfloat16.
            return self._calls[images.device](images)

    def network(self) -> Network:
        """A float32 copy on the CPU, which the caller may change."""
        with _apart():
            network, self._spare = self._spare, None
            return network or self.build().eval().requires_grad_(False)

    def _describe(self) -> bytes:
        with _apart():
            self._spare = network = self.network()
            return json.dumps(network.facts()).encode()

    def _open(self, device: torch.device) -> Call:
        with _apart():
            if uses_int8(self.precision, device) and (
                int8 := _cached(f"{self.key}.onnx", self._quantize, Int8Network.of)
            ):
                self._spare = None
                return int8
            network = self.network()
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            if uses_bfloat16(self.precision, device):
                for part in network.coarse_parts():
                    _halve_products(part)
            return network

    def _quantize(self) -> bytes:
        from .quantization import quantized  # It takes a second to import.

        return quantized(self.name, self.network())


@contextmanager
def _apart() -> Iterator[None]:
    """Neither feel the caller's autocast nor use up its random numbers.

    Or a run that fills the cache would differ from one that finds it filled.
    """
    with (
        _loading,
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
        torch.no_grad(),
        full_precision(torch.device("cpu")),
    ):
        yield


def _halve_products(network: nn.Module) -> None:
    """Autocast would otherwise convert these weights for every image."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.to(torch.bfloat16)


def _cached(file_name: str, make: Callable[[], bytes], read: Callable[[bytes], T]) -> T:
    """Of processes that start at once, one makes the file while the others wait.

    Args:
        read: raises ValueError for a damaged file, which is then made again.
    """
    path = cache_dir("networks") / file_name
    with suppress(OSError, ValueError):
        return read(path.read_bytes())
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(f"{path}.lock", fallback_to_soft=False))
        with suppress(OSError, ValueError):
            return read(path.read_bytes())
        content = make()
        try:
            with atomic_write(path, durable=True) as temporary:
                temporary.write_bytes(content)
        except OSError as error:
            logger.warning(
                f"Every start will be slow, as {path.parent} cannot be written ({error.strerror}). "
                "Set HIER_SGG_CACHE to a folder that can."
            )
    return read(content)
