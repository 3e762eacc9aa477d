"""Idle threads that sleep, and so leave their cores to those that have work."""

import os
import sys
from contextlib import suppress

# About the gap between two of PyTorch's operations, for LLVM's and Intel's OpenMP and for GNU's.
BRIEF_SPIN = {"KMP_BLOCKTIME": "200us", "GOMP_SPINCOUNT": "10000"}


def limit_spinning() -> None:
    """Unless the user has chosen how OpenMP's threads wait.

    By default they spin for up to 200 ms, on cores that ONNX Runtime, the data loader or the very
    thread that they are waiting for could use.
    """
    if sys.platform != "linux" or not os.environ.keys().isdisjoint(
        {"OMP_WAIT_POLICY", *BRIEF_SPIN}
    ):
        return
    os.environ.update(BRIEF_SPIN)
    if "torch" in sys.modules:  # Its OpenMP may have read the environment already.
        import ctypes

        with suppress(AttributeError):  # GNU's cannot be told, and spins for much less.
            setting = f"KMP_BLOCKTIME={BRIEF_SPIN['KMP_BLOCKTIME']}"
            ctypes.CDLL(None).kmp_set_defaults(setting.encode())
