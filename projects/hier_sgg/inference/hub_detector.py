"""Any object detector of `transformers`, run through its own processor."""

import json
import logging
import threading
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hier_sgg.annotations.images import Photo
from hier_sgg.errors import InputError, some_of
from hier_sgg.files import StrPath
from hier_sgg.hub import model_folder
from hier_sgg.modeling.backbones.pretrained import WEIGHTS, blaming, load_network
from hier_sgg.modeling.sources.detr.classes import trained_classes
from hier_sgg.structures import SceneGraph, Vocabulary
from hier_sgg.words import Words, read_words, word_of_each

logger = logging.getLogger(__name__)

MAX_DETECTIONS = 100
_PROCESSOR_FILES = "preprocessor_config.json", "processor_config.json"
_TOKEN_LISTS = "tokenizer.json", "vocab.json", "vocab.txt"
_TOKENIZER_FILES = (
    *_TOKEN_LISTS,
    *("merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
)
_GROUNDING_THRESHOLD = 0.25  # Grounding DINO's own.

Found = dict[str, Tensor]  # (N, 4) "boxes", (N,) "scores", and (N,) "labels" that index `words`.


def open_detector(name: StrPath, objects: Words | None, device: str = "cpu") -> "HubDetector":
    """The detector in a folder, or of that name on the hub. It brings no code of its own.

    Args:
        objects: an open-vocabulary detector's prompts, or the classes to keep of any other.
    """
    from transformers.models.auto import modeling_auto as families

    name, words = str(name), None if objects is None else read_words(objects, "objects")
    config = model_folder(name, "config.json") / "config.json"
    with blaming(name):
        family = json.loads(config.read_bytes()).get("model_type")
    if family in families.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
        return ClosedDetector(name, words, device)
    if family not in families.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES:
        raise InputError(
            f"{name} is not an object detector of transformers: its model_type is {family!r}. "
            "Save any other detector's output to a file, and give that as --boxes"
        )
    if words is None:
        raise InputError(f"{name} finds what it is asked for: name that with --objects")
    return (GroundingDino if "grounding-dino" in family else OpenDetector)(name, words, device)


class HubDetector:
    """Threads may share it, and then take turns. A subclass sets `words`, and gives `_find`.

    Attributes:
        words: the names of its objects.
    """

    words: tuple[str, ...]

    def __init__(self, model: Any, processor: Any, device: str) -> None:
        self.model, self.processor, self.device = model.to(device).eval(), processor, device
        self._lock = threading.Lock()  # A tokenizer's settings are its state.

    @torch.no_grad()
    def __call__(self, photo: Photo, file_name: str = "") -> SceneGraph:
        """What passes the detector's own threshold, best first, in the pixels of `photo.size`."""
        with self._lock:
            parts = list(self._find(Image.fromarray(photo.pixels), photo.size))
        boxes, labels, scores = (
            torch.cat([part[key] for part in parts]).cpu().numpy()
            for key in ("boxes", "labels", "scores")
        )
        boxes = boxes.clip(0, np.tile(photo.size, 2))
        rows = np.flatnonzero((labels >= 0) & (boxes[:, 2:] > boxes[:, :2]).all(1))
        rows = rows[np.argsort(-scores[rows], kind="stable")[:MAX_DETECTIONS]]
        names, (width, height) = Vocabulary(self.words, ()), photo.size
        graph = names, file_name, boxes[rows], labels[rows]
        return SceneGraph.build(*graph, scores=scores[rows], width=width, height=height)

    def _find(self, image: Image.Image, size: tuple[int, int]) -> Iterator[Found]:
        """The result of each pass over an image whose original has this width and height."""
        raise NotImplementedError

    def _run(self, image: Image.Image, size: tuple[int, int], **text: Any) -> tuple[Any, Any]:
        """The network's output, and the `target_sizes` that bring its boxes to the photo.

        A processor that pads also trains the boxes as shares of the padded canvas, but its
        post-processing stretches that canvas over the photo. Only OWLv2's, which has no
        "pixel_mask", allows for its padding itself.
        """
        inputs = self.processor(images=image, return_tensors="pt", **text).to(self.device)
        width, height = size
        if (mask := inputs.get("pixel_mask")) is not None:
            width, height = (
                side / mask[0].any(axis).float().mean().item() for axis, side in enumerate(size)
            )
        return self.model(**inputs), [(height, width)]


class ClosedDetector(HubDetector):
    """One with classes of its own. With `words`, it keeps those that `word_of_each` names."""

    def __init__(self, name: str, words: tuple[str, ...] | None, device: str) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        folder = model_folder(name, "config.json", _PROCESSOR_FILES[0], WEIGHTS)
        model = load_network(name, folder, AutoModelForObjectDetection)
        with blaming(name):
            processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        super().__init__(model, processor, device)
        by_number = model.config.id2label
        classes = trained_classes([by_number.get(i, "") for i in range(max(by_number) + 1)])
        own = tuple(dict.fromkeys(filter(None, classes)))
        self.words = words or own
        places = dict(zip(own, word_of_each(own, self.words, None), strict=True))
        self._word_of_class = torch.tensor([places.get(x, -1) for x in classes], device=device)
        lacking = [repr(x) for i, x in enumerate(self.words) if i not in places.values()]
        if len(lacking) == len(self.words):
            raise InputError(f"{name} knows none of --objects. Its classes are {some_of(own, 100)}")
        if lacking:
            logger.warning(f"{name} has no class for {some_of(lacking)}")

    def _find(self, image: Image.Image, size: tuple[int, int]) -> Iterator[Found]:
        outputs, sizes = self._run(image, size)
        (result,) = self.processor.post_process_object_detection(outputs, target_sizes=sizes)
        yield result | {"labels": self._word_of_class[result["labels"]]}


class OpenDetector(HubDetector):
    """One that scores each box against each prompt, as OWLv2 does."""

    def __init__(self, name: str, words: tuple[str, ...], device: str) -> None:
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        optional = *_PROCESSOR_FILES, *_TOKENIZER_FILES
        folder = model_folder(name, "config.json", WEIGHTS, optional=optional)
        if not any((folder / file).is_file() for file in _TOKEN_LISTS):  # It would load, empty.
            raise InputError(f"{name} has no tokenizer: none of {', '.join(_TOKEN_LISTS)}")
        model = load_network(name, folder, AutoModelForZeroShotObjectDetection)
        with blaming(name):
            processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        super().__init__(model, processor, device)
        self.words, self.prompts = words, [word.replace("_", " ") for word in words]

    def _find(self, image: Image.Image, size: tuple[int, int]) -> Iterator[Found]:
        outputs, sizes = self._run(image, size, text=[self.prompts], truncation=True)
        yield self.processor.post_process_grounded_object_detection(outputs, target_sizes=sizes)[0]


class GroundingDino(OpenDetector):
    """It reads one caption of all the prompts, and scores each box against each token.

    Its processor decodes the likely tokens to a phrase, which may be half a prompt or two of
    them. Here a box takes the prompt that its best token is part of.
    """

    def __init__(self, name: str, words: tuple[str, ...], device: str) -> None:
        super().__init__(name, words, device)
        # Full stops and question marks are what keeps its prompts apart.
        self.prompts = [x.lower().replace(".", " ").replace("?", " ").strip() for x in self.prompts]
        self._lengths = [len(self.processor.tokenizer.tokenize(x)) for x in self.prompts]
        room = self.model.config.max_text_len - 2  # The caption has a first and a last token.
        for word, length in zip(words, self._lengths, strict=True):
            if not 0 < length < room:
                raise InputError(f"{name} takes prompts of 1 to {room - 1} tokens, not {word!r}")
        self._captions = list(_runs_within([length + 1 for length in self._lengths], room))

    def _find(self, image: Image.Image, size: tuple[int, int]) -> Iterator[Found]:
        for part in self._captions:
            outputs, sizes = self._run(image, size, text=". ".join(self.prompts[part]) + ".")
            lengths = self._lengths[part]
            tokens = outputs.logits[..., 1 : 1 + sum(lengths) + len(lengths)]
            with_stops = tokens.split([length + 1 for length in lengths], 2)
            logits = torch.stack([prompt[..., :-1].amax(2) for prompt in with_stops], 2)
            (result,) = self.processor.image_processor.post_process_object_detection(
                SimpleNamespace(logits=logits, pred_boxes=outputs.pred_boxes),
                _GROUNDING_THRESHOLD,
                sizes,
            )
            yield result | {"labels": result["labels"] + part.start}


def _runs_within(lengths: Sequence[int], room: int) -> Iterator[slice]:
    """The fewest runs of `lengths` that each add up to `room` at most."""
    start = used = 0
    for index, length in enumerate(lengths):
        if used + length > room:
            yield slice(start, index)
            start, used = index, 0
        used += length
    yield slice(start, len(lengths))
