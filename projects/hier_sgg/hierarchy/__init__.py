"""Predicate hierarchies and the ways to build one."""

from .tree import Hierarchy

__all__ = ["Hierarchy"]
