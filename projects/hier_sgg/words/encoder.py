"""Vectors for words and short phrases, from a sentence-transformers model.

The network is a BERT, run here in NumPy: importing torch and `transformers` takes many times as
long as embedding a few words. Shapes: B phrases of T tokens each, D channels, H attention heads.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from hier_sgg.errors import InputError, some_of
from hier_sgg.files import StrPath
from hier_sgg.hub import model_folder

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TOKEN_TABLE = "embeddings.word_embeddings.weight"
_TOKENS_PER_BATCH = 256
_loading = threading.Lock()


def embed(words: Iterable[str], encoder: StrPath = DEFAULT_ENCODER) -> np.ndarray:
    """(N, D) float32 unit vectors, one for each word or phrase. D is 384 for both named encoders.

    An underscore counts as a space. Threads may call this at the same time.

    Args:
        encoder: a sentence-transformers BERT with mean pooling, by its hub name or its folder.
    """
    if isinstance(words, str):
        raise TypeError("embed takes a list of words, not one string")
    words = list(words)
    try:
        with _loading:
            network = _load(str(encoder))
    except InputError as error:
        needy = some_of(list(map(repr, words)), 3)
        raise InputError(f"the text encoder is needed for {needy}: {error}") from error
    return network.embed([" ".join(word.replace("_", " ").split()) for word in words])


@lru_cache(maxsize=2)
def _load(name: str) -> "_Bert":
    pooling_file = "1_Pooling/config.json"
    folder = model_folder(name, "config.json", pooling_file, "tokenizer.json", "model.safetensors")
    try:
        config = json.loads((folder / "config.json").read_bytes())
        pooling = json.loads((folder / pooling_file).read_bytes())
        modes = [key for key, used in pooling.items() if key.startswith("pooling_mode") and used]
        is_mean = modes == ["pooling_mode_mean_tokens"] or pooling.get("pooling_mode") == "mean"
        if not is_mean or (config["model_type"], config["hidden_act"]) != ("bert", "gelu"):
            raise ValueError(
                f"it is not a BERT with GELU and mean pooling, as {DEFAULT_ENCODER} is"
            )
        return _Bert(folder, config)
    except Exception as error:  # Neither tokenizers nor safetensors has a narrower class.
        raise InputError(f"{name} cannot be used as a text encoder: {error}") from None


class _Bert:
    def __init__(self, folder: Path, config: dict):
        from safetensors import safe_open
        from tokenizers import Tokenizer

        self.layers, self.heads = config["num_hidden_layers"], config["num_attention_heads"]
        self.width, self.epsilon = config["hidden_size"], config["layer_norm_eps"]
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(config["max_position_embeddings"])
        file = safe_open(folder / "model.safetensors", "numpy")
        self.token_table = file.get_slice(_TOKEN_TABLE)  # Most of the file, so it stays on disk.
        self.weights = {
            key: file.get_tensor(key).astype(np.float32, copy=False)
            for key in set(file.keys()) - {_TOKEN_TABLE}
        }

    def embed(self, phrases: list[str]) -> np.ndarray:
        """Phrases of one length share a batch, so nothing is padded or masked."""
        tokens = [self.tokenizer.encode(phrase).ids for phrase in phrases]
        rows_by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            rows_by_length[len(ids)].append(row)
        vectors = np.empty((len(phrases), self.width), np.float32)
        for length, rows in rows_by_length.items():
            step = max(1, _TOKENS_PER_BATCH // length)
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                vectors[batch] = self._forward([tokens[row] for row in batch]).mean(1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _forward(self, tokens: list[list[int]]) -> np.ndarray:
        """(B, T, D) states of the last layer."""
        x = np.array([[self.token_table[i : i + 1][0] for i in ids] for ids in tokens], np.float32)
        x += self.weights["embeddings.position_embeddings.weight"][: x.shape[1]]
        x += self.weights["embeddings.token_type_embeddings.weight"][0]
        x = self._norm(x, "embeddings")
        for layer in (f"encoder.layer.{n}" for n in range(self.layers)):
            attended = self._attend(x, f"{layer}.attention.self")
            x += self._linear(attended, f"{layer}.attention.output.dense")
            x = self._norm(x, f"{layer}.attention.output")
            hidden = _gelu(self._linear(x, f"{layer}.intermediate.dense"))
            x = self._norm(x + self._linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
        return x

    def _attend(self, x: np.ndarray, name: str) -> np.ndarray:
        query, key, value = (  # Each (B, H, T, D / H).
            self._linear(x, f"{name}.{part}").reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        logits = query @ key.swapaxes(2, 3) * query.shape[3] ** -0.5
        shares = np.exp(logits - logits.max(3, keepdims=True))
        return (shares / shares.sum(3, keepdims=True) @ value).swapaxes(1, 2).reshape(x.shape)

    def _linear(self, x: np.ndarray, name: str) -> np.ndarray:
        product = x.reshape(-1, x.shape[2]) @ self.weights[f"{name}.weight"].T
        return (product + self.weights[f"{name}.bias"]).reshape(*x.shape[:2], -1)

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + self.epsilon)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]


def _gelu(x: np.ndarray) -> np.ndarray:
    """x Φ(x), with Φ from Abramowitz and Stegun's formula 26.2.17, which errs by under 1e-7.

    Importing SciPy's Φ would add two thirds to the time that a command takes to its first vector.
    """
    size = np.abs(x)
    t = 1 / (1 + 0.2316419 * size)
    series = 1.330274429 * t
    for coefficient in -1.821255978, 1.781477937, -0.356563782, 0.319381530:
        series += coefficient
        series *= t
    return np.maximum(x, 0) - size * series * np.exp(-0.5 * x * x) * (2 * np.pi) ** -0.5
