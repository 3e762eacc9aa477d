"""The steps of `hier-sgg predict` in one process, which all work at the same time.

Threads decode the photos, the main thread runs the model, painters make the pictures, and one more
thread takes the results in order. Ctrl-C only ever interrupts the main thread.
"""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import cv2

from hier_sgg.annotations.images import Photo
from hier_sgg.annotations.video import USUAL_RATE
from hier_sgg.errors import InputError
from hier_sgg.hierarchy import Hierarchy
from hier_sgg.structures import SceneGraph
from hier_sgg.structures.jsonl import find_fault
from hier_sgg.visualization.picture import picture_jpeg
from hier_sgg.visualization.viewer import Preview

from .predict_inputs import Inputs, Job, Reading

if TYPE_CHECKING:
    from hier_sgg.inference import SceneGraphPredictor
    from hier_sgg.inference.predictor import Request

    from .predict_team import Team

T = TypeVar("T")

_MOST_READERS, _MOST_PAINTERS = 8, 16  # More would outrun the one thread that writes.
_BEFORE_PROCESSES = 64  # A thread paints this many pictures. For fewer, a process does not pay.
_AFTER_A_STOP = 8  # The results that are still taken after Ctrl-C or an error.
_BEHIND_A_VIDEO = 2000  # The results that may wait while those of another process are written.


class Painting(NamedTuple):
    jpeg: bytes
    preview: Preview | None


@dataclass(frozen=True)
class Result:
    """What is to be written of a job. Neither the job nor the graph holds pixels any more."""

    job: Job
    graph: SceneGraph | None
    had_photo: bool = False
    painting: Painting | None = None


def run_pipeline(
    predictor: "SceneGraphPredictor",
    inputs: Inputs,
    indices: Iterable[int],
    reading: Reading,
    team: "Team",
    take: Callable[[Iterator[Result]], None],
) -> None:
    """Predict for these of the inputs. `take` gets the results, on a thread of its own."""
    helpers = max(team.own_cores // 2, 1)
    jobs = inputs.read(indices, reading, min(helpers, _MOST_READERS))
    with _Painters(min(helpers, _MOST_PAINTERS), predictor.hierarchy) as painters:

        def begun() -> Iterator[tuple[Result, Future[Painting] | None]]:
            for job, graph in _predicted(predictor, inputs, jobs):
                bare = replace(job, photo=None, objects=None, clip=None)
                painting = painters.submit(graph, job.photo) if graph and reading.drawn else None
                yield Result(bare, graph, job.photo is not None), painting

        def finish(results: Iterator[tuple[Result, Future[Painting] | None]]) -> None:
            take(
                replace(x, painting=painting.result()) if painting else x for x, painting in results
            )

        room = _BEHIND_A_VIDEO if team.size > 1 and inputs.videos else 2 * painters.room
        try:
            _hand_over(begun(), finish, room)
        except BrokenExecutor:
            raise InputError(
                "a process that draws pictures was killed; go on with --resume"
            ) from None


def _predicted(
    predictor: "SceneGraphPredictor", inputs: Inputs, jobs: Iterable[Job]
) -> Iterator[tuple[Job, SceneGraph | None]]:
    """Each job with its graph, or else with an `error`."""
    waiting: deque[Job] = deque()

    def requests() -> Iterator["Request"]:
        for job in jobs:
            waiting.append(job)
            if not job.error:
                yield _request(job)

    for answer in predictor.answer(requests()):
        while (job := waiting.popleft()).error:
            yield job, None
        if isinstance(answer, InputError) or (fault := find_fault(answer)):
            cause = answer if isinstance(answer, InputError) else fault
            frame = "" if job.frame is None else f", frame {job.frame}"
            yield replace(job, error=f"{inputs.path(job.index)}{frame}: {cause}"), None
        else:
            extras = answer.extras if job.time is None else answer.extras | {"time": job.time}
            yield (
                job,
                replace(answer, file_name=job.name, frame=job.frame, extras=extras, image=None),
            )
    yield from ((job, None) for job in waiting)


def _request(job: Job) -> "Request":
    from hier_sgg.inference.predictor import Request
    from hier_sgg.inference.video import frame_request

    if job.clip is None:
        return Request(job.photo, job.objects)
    # Without its video, a record may have no time. Tracks can do with a rough one.
    time = (job.frame or 0) / USUAL_RATE if job.time is None else job.time
    return Request(*frame_request(job.clip, time, job.photo, job.objects))


def _hand_over(items: Iterable[T], take: Callable[[Iterator[T]], None], room: int) -> None:
    """The items are made on this thread and taken on another. At most `room` of them wait."""
    queue: SimpleQueue[T | None] = SimpleQueue()
    free, stopped, late = Semaphore(room), Event(), count()

    def handed() -> Iterator[T]:
        while (item := queue.get()) is not None:
            if stopped.is_set() and next(late) == _AFTER_A_STOP:
                return
            free.release()
            yield item

    with ThreadPoolExecutor(1) as thread:
        try:
            taking = thread.submit(take, handed())
            taking.add_done_callback(lambda _: free.release())
            for item in items:
                queue.put(item)
                free.acquire()
                if taking.done():
                    break
            queue.put(None)
            wait([taking])
        finally:
            stopped.set()
            queue.put(None)
    taking.result()


class _Painters(ExitStack):
    """Much of drawing holds Python's lock, which the model needs. So long jobs draw in processes.

    Those only start as they are needed, and write no files.

    Attributes:
        room: how many photos may wait to be drawn.
    """

    def __init__(self, most: int, hierarchy: Hierarchy | None) -> None:
        super().__init__()
        self._most, self._hierarchy, self._count, self.room = most, hierarchy, 0, 2 * most + 2
        self._free = Semaphore(self.room)
        self._pools: list[Executor] = []
        cv2.setNumThreads(1)  # Its idle threads would spin on the cores that the model needs.
        self._add(ThreadPoolExecutor(1))
        self._started: Future[int] | None = None

    def submit(self, graph: SceneGraph, photo: Photo | None) -> Future[Painting]:
        self._count += 1
        if self._count == _BEFORE_PROCESSES:
            context = multiprocessing.get_context("spawn")  # A fork could copy a lock that is held.
            self._add(ProcessPoolExecutor(self._most, context, _become_painter))
            self._started = self._pools[-1].submit(os.getpid)
        self._free.acquire()
        pool = self._pools[-1 if self._started and self._started.done() else 0]
        painting = pool.submit(_paint, graph, photo, self._hierarchy)
        painting.add_done_callback(lambda _: self._free.release())
        return painting

    def _add(self, pool: Executor) -> None:
        self._pools.append(pool)
        self.callback(pool.shutdown, cancel_futures=True)


def _become_painter() -> None:
    """It leaves Ctrl-C to its parent, and ends when that is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    Thread(target=end_with_parent, daemon=True).start()


def _paint(graph: SceneGraph, photo: Photo | None, hierarchy: Hierarchy | None) -> Painting:
    jpeg = picture_jpeg(graph, photo, hierarchy=hierarchy, min_score=0)
    return Painting(jpeg, Preview.of(photo) if photo else None)
