"""Writing files without losing any, and where caches live."""

from .atomic import atomic_write
from .lines import Extent, Lines
from .locks import FolderLock, clear_partial_files
from .ownership import (
    add_force_option,
    adopt,
    check_replaceable,
    in_command,
    is_own,
    is_recognised,
    record_growing,
    set_aside,
    writing_as,
)
from .paths import StrPath, cache_dir

__all__ = [
    "Extent",
    "FolderLock",
    "Lines",
    "StrPath",
    "add_force_option",
    "adopt",
    "atomic_write",
    "cache_dir",
    "check_replaceable",
    "clear_partial_files",
    "in_command",
    "is_own",
    "is_recognised",
    "record_growing",
    "set_aside",
    "writing_as",
]
