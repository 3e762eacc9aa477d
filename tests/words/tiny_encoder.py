"""A tiny text encoder with random weights, saved as sentence-transformers saves one."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import BertWordPieceTokenizer

WIDTH, INNER, LAYERS, POSITIONS = 32, 48, 2, 64


def save_encoder(folder, seed=0):
    """It spells every word out, so different words get different vectors. It needs no torch."""
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{x}" for x in letters)]
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    tokenizer = BertWordPieceTokenizer({token: index for index, token in enumerate(tokens)})
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 4,
        "max_position_embeddings": POSITIONS,
        "layer_norm_eps": 1e-12,
        "vocab_size": len(tokens),
    }
    (folder / "config.json").write_text(json.dumps(config))

    random = np.random.default_rng(seed)
    tables = {"word": len(tokens), "position": POSITIONS, "token_type": 2}
    weights = {
        f"embeddings.{name}_embeddings.weight": random.normal(0, 10 if name == "word" else 1, shape)
        for name, rows in tables.items()
        for shape in [(rows, WIDTH)]
    }
    shapes = {f"attention.self.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (WIDTH, WIDTH), "attention.output.LayerNorm": (WIDTH,)}
    shapes |= {"intermediate.dense": (INNER, WIDTH)}
    shapes |= {"output.dense": (WIDTH, INNER), "output.LayerNorm": (WIDTH,)}
    modules = {
        f"encoder.layer.{n}.{k}": shape for n in range(LAYERS) for k, shape in shapes.items()
    }
    for name, shape in (modules | {"embeddings.LayerNorm": (WIDTH,)}).items():
        weights[f"{name}.weight"] = random.normal("LayerNorm" in name, 0.15, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.05, shape[0])
    save_file({k: x.astype(np.float32) for k, x in weights.items()}, folder / "model.safetensors")
    return str(folder)
