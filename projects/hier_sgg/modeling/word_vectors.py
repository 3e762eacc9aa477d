"""A text encoder's vectors for a model's own words, which its file holds, and for any others."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from hier_sgg.errors import InputError
from hier_sgg.words import embed

_MAX_REMEMBERED = 50_000


class WordVectors(nn.Module):
    """Vectors of D channels, whose entries have a mean square of 1. Threads may share it.

    The encoder is opened only for a word that the loaded weights do not have.

    Args:
        words: the model's own.
        encoder: as `hier_sgg.words.embed` takes it.
        channels: D, which is known without the encoder.
    """

    @configurable
    def __init__(self, words: Sequence[str], *, encoder: str, channels: int) -> None:
        super().__init__()
        self.words, self.encoder, self.channels = tuple(words), encoder, channels
        # Zero until they are known. Only fine-tuning trains them.
        self.vectors = nn.Parameter(torch.zeros(len(words), channels), requires_grad=False)
        self._is_complete = False
        self._others: dict[str, Tensor] = {}
        self.register_load_state_dict_post_hook(_check_again)

    @classmethod
    def from_config(cls, cfg: CfgNode, words: Sequence[str]) -> dict[str, Any]:
        text = cfg.MODEL.ROI_RELATION_HEAD.TEXT
        return {"words": words, "encoder": text.ENCODER, "channels": text.ENCODER_CHANNELS}

    def own(self) -> Tensor:
        """(len(words), D)."""
        if not self._is_complete:
            rows = (~self.vectors.any(1)).nonzero().squeeze(1)
            if len(rows):
                self.vectors.data[rows] = self._embed([self.words[row] for row in rows.tolist()])
            self._is_complete = True
        return self.vectors

    def others(self, words: Sequence[str]) -> Tensor:
        """(len(words), D) straight from the encoder, which sees each word once."""
        known = self._others  # Another thread may start a new table, but none shrinks this one.
        if new := list(dict.fromkeys(word for word in words if word not in known)):
            known.update(zip(new, self._embed(new), strict=True))
        if len(known) > _MAX_REMEMBERED:
            self._others = {}
        return torch.stack([known[word] for word in words]) if words else self.vectors[:0]

    def _embed(self, words: list[str]) -> Tensor:
        vectors = torch.from_numpy(embed(words, self.encoder))
        if vectors.shape[1] != self.channels:
            raise InputError(
                f"{self.encoder} gives vectors of {vectors.shape[1]} channels, "
                f"and TEXT.ENCODER_CHANNELS is {self.channels}"
            )
        return (vectors * self.channels**0.5).to(self.vectors)


def _check_again(module: WordVectors, _: Any) -> None:
    module._is_complete = False
