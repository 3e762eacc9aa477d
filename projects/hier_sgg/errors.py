"""The error that blames the user's input, and how programs report it."""

import difflib
import numbers
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130  # The exit status after Ctrl-C, as shells report it.


class InputError(ValueError):
    """A file, name or setting cannot be used. The message names it, the record and the cause."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or "" if nothing in `known` is close to `name`."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def some_of(names: Sequence[str], limit: int = 10) -> str:
    """The first few of a list, for a message."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Turn bad input and file system errors into a one-line message and exit status 1.

    Ctrl-C also ends with one line, and with status 130.
    """
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        sys.exit(1)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


def one_of(key: str, value: Any, choices: Sequence[Any]) -> Any:
    """Return `value`, or refuse it in the name of the setting `key`."""
    if value not in choices:
        raise InputError(f"{key} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value


def in_range(key: str, value: Any, low: float, high: float) -> float:
    """Return `value`, or refuse it in the name of the setting `key`."""
    if not (isinstance(value, numbers.Real) and low <= float(value) <= high):
        raise InputError(f"{key} must be a number from {low} to {high}, not {value!r}")
    return float(value)


def at_least_one(key: str, value: int) -> int:
    """Return `value`, or refuse it in the name of the setting `key`."""
    if value < 1:
        raise InputError(f"{key} must be 1 or more")
    return value
