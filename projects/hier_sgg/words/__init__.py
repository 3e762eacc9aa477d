"""The user's words: their vectors."""

from .encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, embed

__all__ = ["DEFAULT_ENCODER", "MULTILINGUAL_ENCODER", "embed"]
