"""Finding photos, and moments of a video, by what is happening in them."""

from .index import LIMIT, Match, Relation, SearchIndex, search

__all__ = ["LIMIT", "Match", "Relation", "SearchIndex", "search"]
