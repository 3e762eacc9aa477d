"""The processes that `torchrun` starts for one `hier-sgg predict`.

They take the inputs in turn, and send their results to the first, which writes them in the inputs'
order. So the output is that of one process, and a later run may have any number of them.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import cycle, islice
from typing import Any

from hier_sgg.errors import InputError
from hier_sgg.files.digests import Fingerprint, changes, digest

from .predict_pipeline import Result

_PATIENCE = timedelta(days=7)  # One may wait for another's long video. A death is noticed at once.


class Team(closing["Team"]):
    """A process on its own is a team of one, which needs no torch.

    Attributes:
        own_cores: this process's share of those that the job may use on its machine.
    """

    def __init__(self, rank: int = 0, size: int = 1, local_rank: int = 0, local_size: int = 1):
        super().__init__(self)
        self.rank, self.size, self._local_rank = rank, size, local_rank
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.own_cores = max((cores or 1) // local_size, 1)
        self._group: Any = None

    @classmethod
    def from_environment(cls) -> "Team":
        names = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"
        is_torchrun = all(name in os.environ for name in names)
        return cls(*(int(os.environ[name]) for name in names)) if is_torchrun else cls()

    def own_device(self, device: str | None) -> str | None:
        """Unless a single GPU or the CPU is named, a machine's processes take its GPUs in turn."""
        import torch

        if self.size > 1 and device in (None, "cuda") and torch.cuda.is_available():
            torch.cuda.set_device(gpu := self._local_rank % torch.cuda.device_count())
            return f"cuda:{gpu}"
        return device

    def meet(self, fingerprint: Fingerprint, keys: list[str]) -> None:
        """Wait for the others, and refuse any that has other weights, options or inputs."""
        if self.size == 1:
            return
        import torch.distributed as dist

        try:
            store, _, _ = next(dist.rendezvous("env://"))
            # The store outlives the processes that `torchrun --max-restarts` replaces.
            store = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", ""), store)
            with _printing_to_stderr():
                dist.init_process_group("gloo", store=store, rank=self.rank, world_size=self.size)
                self._group = dist.new_group(timeout=_PATIENCE)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"process {self.rank} cannot meet the others: {error}") from None
        own = fingerprint | {"the inputs": digest(f"{key!a}".encode() for key in keys)}
        everyones: list[Any] = [None] * self.size
        with self._talking():
            dist.all_gather_object(everyones, own, self._group)
        for rank, other in enumerate(everyones):
            if differences := changes(everyones[0], other):
                raise InputError(f"process {rank} and process 0 differ in {differences}")

    def share_out(self, to_do: Sequence[int] | None) -> Sequence[int]:
        """This process's share of the inputs that the first one says are to be done."""
        box: list[Any] = [to_do]
        if self.size > 1:
            import torch.distributed as dist

            with self._talking():
                dist.broadcast_object_list(box, 0, self._group)
        return box[0][self.rank :: self.size]

    def send(self, results: Iterator[Result]) -> None:
        """Each goes to the first process when that is ready for it."""
        import torch.distributed as dist

        for result in results:
            with self._talking():
                dist.send_object_list([result], 0, self._group)

    def merge(self, own: Iterator[Result], inputs: int) -> Iterator[Result]:
        """In the first process: everyone's results for so many inputs, or until its own end."""
        sources = [own, *map(self._received, range(1, self.size))]
        for source in islice(cycle(sources), inputs):
            for result in source:
                yield result
                if result.job.is_last:
                    break
            else:
                return

    def wait_for_all(self) -> None:
        """None leaves before the first has all that it sent."""
        if self.size > 1:
            import torch.distributed as dist

            with self._talking():
                dist.barrier(self._group)

    def close(self) -> None:
        if self._group is not None:
            import torch.distributed as dist

            self._group = None
            dist.destroy_process_group()

    def _received(self, rank: int) -> Iterator[Result]:
        import torch.distributed as dist

        box: list[Any] = [None]
        while True:
            with self._talking():
                dist.recv_object_list(box, rank, self._group)
            yield box[0]

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            cause = "whose output has the cause; --resume goes on from there"
            raise InputError(f"process {self.rank} lost another process, {cause}") from None


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Gloo announces its connections on the standard output, which is for results."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
