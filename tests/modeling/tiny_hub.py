"""Tiny models with random weights, saved as the Hugging Face hub stores them."""

import json

import timm
import torch
import transformers

LABELS = ["dog", "Cats", "rug", "ball"]
NARROW = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "num_queries": 12,
}


def save_detector(folder, family="detr", seed=0):
    torch.manual_seed(seed)
    resnet = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1] * 4}
    settings = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.25]}
    if family.startswith(("rt_detr", "d_fine")):
        backbone = transformers.RTDetrResNetConfig(**resnet, out_indices=[2, 3, 4])
        own = {"encoder_in_channels": [16, 16, 32], "encoder_hidden_dim": 32}
        own["decoder_in_channels"] = [32] * 3
        settings = {"do_normalize": False, "size": {"height": 96, "width": 96}}
    else:
        stages = [2, 3, 4] if family == "deformable_detr" else [4]
        backbone, own = transformers.ResNetConfig(**resnet, out_indices=stages), {"init_std": 0.2}
    config = transformers.AutoConfig.for_model(
        family, backbone_config=backbone, id2label=dict(enumerate(LABELS)), **NARROW, **own
    )
    model = transformers.AutoModelForObjectDetection.from_config(config)
    for name, values in model.state_dict().items():  # Norms that do something, as trained ones do.
        if ("norm" in name or "bias" in name) and values.is_floating_point():
            values += 0.2 * torch.rand_like(values)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


def save_vit(folder):
    torch.manual_seed(0)
    model = timm.create_model("test_vit", depth=2)
    timm.models._hub.save_for_hf(model, folder, model_args={"depth": 2}, safe_serialization=True)
    return str(folder)
