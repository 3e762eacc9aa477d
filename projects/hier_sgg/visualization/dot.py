"""Graphviz's `dot`, which is kept running, since starting it takes far longer than a layout."""

import atexit
import os
import shutil
import subprocess
import threading
from contextlib import suppress

_PATIENCE = 20  # Seconds for one layout.
_running: dict[tuple[int, str], subprocess.Popen[str]] = {}  # A forked process starts its own.
_turn = threading.Lock()


class NoDot(Exception):
    """Its text completes a sentence that starts with "`dot`"."""


def lay_out(source: str) -> list[list[str]]:
    """The words on each line of `dot -Tplain`'s answer to one graph."""
    if (program := shutil.which("dot")) is None:
        raise NoDot("is not installed (conda, apt or brew install graphviz)")
    key = os.getpid(), program
    with _turn:
        try:
            process = _running.pop(key, None) or _start(program)
            rows = _ask(process, source)
        except OSError as error:
            raise NoDot(f"failed: {error}") from None
        _running[key] = process
        return rows


def _start(program: str) -> subprocess.Popen[str]:
    """In a session of its own, it is spared Ctrl-C. It ends with its input, even after a kill."""
    pipe = subprocess.PIPE
    command = [program, "-Tplain"]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True)


def _ask(process: subprocess.Popen[str], source: str) -> list[list[str]]:
    """A process that does not finish its answer is stopped."""
    assert process.stdin is not None
    assert process.stdout is not None
    alarm, rows = threading.Timer(_PATIENCE, process.kill), []
    alarm.start()
    try:
        print(source, file=process.stdin, flush=True)
        while (line := process.stdout.readline()) != "stop\n":
            if not line:
                raise NoDot("stopped without an answer")
            rows.append(line.split())
    except BaseException as error:
        _stop(process)
        if isinstance(error, BrokenPipeError):
            raise NoDot("stopped without an answer") from None
        raise
    finally:
        alarm.cancel()
    return rows


def _stop(process: subprocess.Popen[str]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _stop_all() -> None:
    for (owner, _), process in _running.items():
        if owner == os.getpid():
            _stop(process)
