"""Plain functions from graphs to graphs, which decide what a predictor returns."""

from .choice import TOP_K, choose_relations, ranked_length

__all__ = ["TOP_K", "choose_relations", "ranked_length"]
