"""What a job is, and how calls and commands are timed. It needs `fork`, and is made for Linux."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from hier_sgg.errors import InputError

MIB = 2**20
_RSS_PER_MIB = MIB if sys.platform == "darwin" else 1024
_MOST_RUNS = 5
enough_seconds = 0.6  # A job is not repeated once its runs have taken this long.

# A program inherits the peak memory of whatever starts it, so a bare interpreter does that.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss]))
sys.exit(status)
"""
_HIER_SGG = "import sys; from hier_sgg.cli import main; sys.exit(main())"


@dataclass
class Cost:
    """`facts` holds a job's own figures, under names that give their units."""

    seconds: float
    cpu_seconds: float
    peak_mib: float
    gflops: float | None = None
    facts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """`measure` is called for each of `sizes`, in a process of its own."""

    name: str
    measure: Callable[[int], Cost]
    sizes: Sequence[int] = (1,)
    unit: str = ""


class JobFailed(Exception):
    pass


def now() -> float:
    """The wall clock, once a GPU has caught up."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_mib(of: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(of).ru_maxrss / _RSS_PER_MIB


def once(call: Callable[[], object]) -> Cost:
    wall, cpu = now(), time.process_time()
    call()
    return Cost(now() - wall, time.process_time() - cpu, peak_mib())


def repeated(call: Callable[[], object]) -> Cost:
    """The median call, after one that warms up."""
    call()
    return _median_of(lambda: once(call))


def command(*arguments: object, cold: bool = False) -> Cost:
    """The median run of `hier-sgg`, from start to exit. A `cold` one finds nothing cached."""

    def run() -> Cost:
        with tempfile.TemporaryDirectory() as empty:
            program = [sys.executable, "-c", _HIER_SGG, *map(str, arguments)]
            done = subprocess.run(
                [sys.executable, "-S", "-c", _LAUNCHER, *program],
                env=os.environ | ({"HIER_SGG_CACHE": empty} if cold else {}),
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise JobFailed(done.stderr.strip() or f"exit status {done.returncode}")
        seconds, cpu_seconds, peak = json.loads(done.stdout)
        return Cost(seconds, cpu_seconds, peak / _RSS_PER_MIB)

    return _median_of(run)


def _median_of(run: Callable[[], Cost]) -> Cost:
    costs = [run()]
    while len(costs) < _MOST_RUNS and sum(cost.seconds for cost in costs) < enough_seconds:
        costs.append(run())
    return Cost(
        median(cost.seconds for cost in costs),
        median(cost.cpu_seconds for cost in costs),
        max(cost.peak_mib for cost in costs),
    )


def alone(function: Callable[..., Any], *arguments: object) -> Any:
    """Call `function` in a forked process, which takes its memory and its settings with it."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        try:
            sender.send(function(*arguments))
        except (InputError, OSError, JobFailed) as error:
            sender.send(JobFailed(str(error)))
        except Exception as error:
            traceback.print_exc()
            sender.send(JobFailed(repr(error)))

    process = context.Process(target=work)
    process.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        result = JobFailed("the process died, perhaps for lack of memory")
    process.join()
    if isinstance(result, JobFailed):
        raise result
    return result
