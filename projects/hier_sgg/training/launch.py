"""Starting a run's processes, by Detectron2's flags or under `torchrun`, on GPUs or on a CPU."""

import gc
import logging
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
import torch.distributed as dist
from detectron2.engine.launch import DEFAULT_TIMEOUT
from detectron2.utils import comm

from hier_sgg.errors import InputError

logger = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class _Cluster:
    url: str
    per_machine: int
    machines: int
    machine_rank: int
    on_gpu: bool


def launch(
    work: Callable[[], None],
    device: str,
    per_machine: int = 1,
    machines: int = 1,
    machine_rank: int = 0,
    url: str = "auto",
) -> None:
    """Call `work` in each of this machine's processes, with Detectron2's `comm` set up.

    GPUs talk through NCCL, and CPUs through gloo. If `torchrun` started this process, its
    variables stand in for the arguments after `device`.
    """
    local_rank = None
    if "LOCAL_WORLD_SIZE" in os.environ:
        if (per_machine, machines) != (1, 1):
            raise InputError("torchrun starts the processes: drop --num-gpus and --num-machines")
        per_machine, url = int(os.environ["LOCAL_WORLD_SIZE"]), "env://"
        machines, uneven = divmod(int(os.environ["WORLD_SIZE"]), per_machine)
        machine_rank, local_rank = divmod(int(os.environ["RANK"]), per_machine)
        if uneven or local_rank != int(os.environ["LOCAL_RANK"]):
            raise InputError("every machine must run the same number of processes")
    if per_machine < 1 or not 0 <= machine_rank < machines:
        raise InputError("--num-gpus must be 1 or more, and --machine-rank below --num-machines")
    if per_machine * machines == 1:
        return work()
    if device not in ("cpu", "cuda"):
        raise InputError(f"for several processes, MODEL.DEVICE must be cuda or cpu, not {device}")
    if url == "auto" and machines > 1:
        raise InputError("several machines need --dist-url tcp://HOST:PORT, a port of machine 0")
    on_gpu = device == "cuda"
    available = torch.cuda.device_count() if on_gpu else max(os.cpu_count() or 1, 2)
    if per_machine > available:
        asked = "--num-gpus" if local_rank is None else "--nproc-per-node"
        unit = "GPUs" if on_gpu else "cores, and no GPU is in use"
        raise InputError(f"{asked} is {per_machine}; there are {available} {unit}")

    with tempfile.TemporaryDirectory() as folder:
        url = f"file://{Path(folder, 'rendezvous')}" if url == "auto" else url
        cluster = _Cluster(url, per_machine, machines, machine_rank, on_gpu)
        if local_rank is not None or per_machine == 1:
            return _join(local_rank or 0, cluster, work)
        _spawn(cluster, work)


def _spawn(cluster: _Cluster, work: Callable[[], None]) -> None:
    """Ctrl-C reaches every process. This one alone answers it, and stops the others."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # They inherit this, for their imports.
    try:
        group = torch.multiprocessing.spawn(_spawned, (cluster, work), cluster.per_machine, False)
    finally:
        signal.signal(signal.SIGINT, handler)
    try:
        while not group.join():
            pass
    except torch.multiprocessing.ProcessExitedException as error:
        sys.exit(f"error: {error}")
    finally:
        for process in group.processes:
            process.kill()


def _spawned(local_rank: int, cluster: _Cluster, work: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # torch also sends it if the parent is killed.
    _join(local_rank, cluster, work)


def _join(local_rank: int, cluster: _Cluster, work: Callable[[], None]) -> None:
    rank = cluster.machine_rank * cluster.per_machine + local_rank
    size = cluster.machines * cluster.per_machine
    warnings.filterwarnings("ignore", "TypedStorage")  # From Detectron2's `comm`, on every run.
    if cluster.on_gpu:
        torch.cuda.set_device(local_rank)
    elif "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(torch.get_num_threads() // cluster.per_machine, 1))
    try:
        backend = "nccl" if cluster.on_gpu else "gloo"
        dist.init_process_group(backend, cluster.url, DEFAULT_TIMEOUT, size, rank)
    except (RuntimeError, ValueError) as error:
        sys.exit(f"error: process {rank} cannot meet the others at {cluster.url}: {error}")
    try:
        comm._LOCAL_PROCESS_GROUP, _ = dist.new_subgroups(
            cluster.per_machine, timeout=DEFAULT_TIMEOUT
        )
        if rank == 0 and not cluster.on_gpu:
            logger.warning(f"Running {size} processes on the CPU")
        work()
        comm.synchronize()
    except RuntimeError as error:
        # A process that fails just exits, since closing the group could wait for the others for
        # ever. They then find its connections closed.
        if "/gloo/transport/" not in str(error):
            raise
        sys.exit(f"error: process {rank} lost another process, whose output has the cause")
    leave_process_group()


def leave_process_group() -> None:
    """Dropped models go first. One that outlived the group would end it while holding the GIL,
    which gloo's threads may still need, and the process would hang."""
    gc.collect()
    dist.destroy_process_group()


def from_main_process(read: Callable[[], T]) -> T:
    """What `read` gives in the main process, whose disk the other machines may not see."""
    if comm.get_world_size() == 1:
        return read()
    box: list = [read() if comm.is_main_process() else None]
    dist.broadcast_object_list(box)
    return box[0]


def copy_from_main_process(model: torch.nn.Module) -> None:
    """Give every process the main one's weights, and its norms' statistics."""
    if comm.get_world_size() > 1:
        for tensor in model.state_dict().values():
            dist.broadcast(tensor, 0)
