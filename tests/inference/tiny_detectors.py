"""Tiny random detectors of every kind that `--detector` runs, each saved with its processor."""

import string

import torch
import transformers as tf
from tests.modeling.tiny_hub import LABELS, NARROW, save_detector

SMALL = {"size": {"shortest_edge": 64, "longest_edge": 128}}
PADDED = {
    "size": {"max_height": 96, "max_width": 96},
    "do_pad": True,
    "pad_size": {"height": 96, "width": 96},
}
_LAYERS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
_LAYERS["num_attention_heads"] = 2
_RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1] * 4}


def save_closed(folder, family, **processing):
    """Its class layers are drawn wide, so that some boxes pass its processor's threshold."""
    torch.manual_seed(0)
    names = {"id2label": dict(enumerate(LABELS))}
    if family == "yolos":
        config = tf.YolosConfig(**_LAYERS, **names, image_size=[64, 64], num_detection_tokens=12)
        model, processor = tf.YolosForObjectDetection(config), tf.YolosImageProcessor(**SMALL)
    elif family == "table-transformer":
        backbone = tf.ResNetConfig(**_RESNET, out_indices=[4])
        config = tf.TableTransformerConfig(backbone_config=backbone, **names, **NARROW)
        model = tf.TableTransformerForObjectDetection(config)
        processor = tf.DetrImageProcessor(**SMALL)
    else:
        model = tf.AutoModelForObjectDetection.from_pretrained(save_detector(folder, family))
        processor = tf.DetrImageProcessor(**SMALL)
        if family in ("rt_detr", "d_fine"):
            square = {"size": {"height": 96, "width": 96}}
            processor = tf.RTDetrImageProcessor(**square | processing)
    for name, values in model.named_parameters():
        if "class_" in name:
            values.data = torch.randn_like(values)
    if hasattr(model, "class_labels_classifier"):  # Its last class is "no object".
        *_, bias = model.class_labels_classifier.parameters()
        bias.data[-1] = -100
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_owl(folder, family):
    torch.manual_seed(0)
    letters = string.ascii_lowercase + "-."
    tokens = ["!", *letters, *(f"{x}</w>" for x in letters), "<|startoftext|>", "<|endoftext|>"]
    vocab = {token: index for index, token in enumerate(tokens)}
    tokenizer = tf.CLIPTokenizer(vocab=vocab, merges=[], pad_token="!", model_max_length=16)
    config = tf.AutoConfig.for_model(
        family,
        text_config=_LAYERS | {"vocab_size": len(tokens)},
        vision_config=_LAYERS | {"image_size": 64, "patch_size": 16},
        projection_dim=16,
    )
    model = tf.AutoModelForZeroShotObjectDetection.from_config(config)
    for name, values in model.named_parameters():
        if "_head" in name:
            values.data = 0.1 * torch.randn_like(values)
    model.save_pretrained(folder)
    kind, size = "Owlv2" if family == "owlv2" else "OwlViT", {"height": 64, "width": 64}
    images = getattr(tf, f"{kind}ImageProcessor")(size=size)
    getattr(tf, f"{kind}Processor")(images, tokenizer).save_pretrained(folder)
    return folder


def save_grounding_dino(folder):
    """It has a token for each letter, and reads 24 at a time."""
    torch.manual_seed(0)
    tokens = [f"[unused{index}]" for index in range(1100)]
    # The network knows BERT's separators by their numbers.
    fixed = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: "."}
    letters = [*string.ascii_lowercase, "-", *(f"##{x}" for x in string.ascii_lowercase)]
    vocab = {
        x: i for i, x in (dict(enumerate(tokens)) | fixed | dict(enumerate(letters, 1))).items()
    }
    config = tf.GroundingDinoConfig(
        backbone_config=tf.ResNetConfig(**_RESNET, out_indices=[2, 3, 4]),
        text_config=_LAYERS | {"model_type": "bert", "vocab_size": len(tokens)},
        max_text_len=24,
        **NARROW,
    )
    model = tf.GroundingDinoForObjectDetection(config)
    model.model.decoder.layer_norm.weight.data /= 4  # Or every score would round to 1.
    model.save_pretrained(folder)
    images = tf.GroundingDinoImageProcessor(**SMALL)
    tf.GroundingDinoProcessor(images, tf.BertTokenizer(vocab=vocab)).save_pretrained(folder)
    return folder
