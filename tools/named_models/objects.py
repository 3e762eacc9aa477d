"""The detection heads' photos: their own boxes in our words, and model-labelled ones beside."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_backbone
from torch import Tensor
from torchvision.ops import batched_nms

from hier_sgg import SceneGraphPredictor
from hier_sgg.annotations import open_dataset, read_image
from hier_sgg.graphs.short_graph import distinct_things
from hier_sgg.modeling.sources.detr.classes import trained_classes
from hier_sgg.structures import SceneGraph, Vocabulary, box_iou
from hier_sgg.words.kinds import is_a

from .photos import coco_photos, photos_of, with_mirrored_photos, written
from .regions import RegionNamer

SURE = 0.8  # The score from which one of DETR's boxes becomes a label.
TAUGHT = 0.35  # Likewise for a box of `default`, whose scores are lower.
SHIFT = 0.6
GROUPS = {"people", "crowd", "couple", "team", "family"}  # One box around several persons.


def _read_words() -> tuple[dict[str, str], set[str]]:
    """Our word for each name in objects.txt, and the words of its first list."""
    text = Path(__file__).with_name("objects.txt").read_text(encoding="utf-8")
    lists = []
    for block in text.split("\n\n")[1:]:
        entries = "; ".join(block.splitlines()[1:]).split("; ")
        groups = [entry.replace(": ", ", ").split(", ") for entry in entries]
        lists.append({name: group[0] for group in groups for name in group})
    return lists[0] | lists[1], set(lists[0].values())


WORD_OF, ATTACHED = _read_words()
WORDS = tuple(dict.fromkeys(WORD_OF.values()))


def word_for(name: str) -> str | None:
    return WORD_OF.get(name) or ("person" if name not in GROUPS and is_a(name, "person") else None)


class Labeller:
    """Adds the frozen networks' boxes to photos. `cfg` is that of the default model."""

    def __init__(self, cfg: CfgNode) -> None:
        self.backbone, self.regions = build_backbone(cfg).eval(), RegionNamer()
        self.detected = list(map(WORD_OF.get, trained_classes(self.backbone.class_names)))

    @torch.no_grad()
    def look(self, path: str, detect: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The (S, S, D) "vit" map, and DETR's (Q, 4) boxes, as shares, and (Q, L) scores."""
        image = torch.from_numpy(read_image(Path(path))).permute(2, 0, 1)[None] / 255
        patches = self.backbone(image, ["vit"])["vit"][0].permute(1, 2, 0)
        if not detect:
            return patches, torch.zeros(0, 4), torch.zeros(0, len(self.detected))
        _, boxes, scores = self.backbone.detect(image)
        return patches, boxes[0], scores[0]

    def __call__(self, graph: SceneGraph, vocabulary: Vocabulary, detect: bool) -> SceneGraph:
        """The graph's objects and new ones, without relations. It must have a size and a path."""
        patches, boxes, scores = self.look(graph.file_name, detect)
        return _with_more(graph, vocabulary, self._detections(boxes, scores), self.regions(patches))

    def _detections(self, boxes: Tensor, scores: Tensor) -> Iterator[tuple[str, np.ndarray]]:
        best, classes = scores.max(1)
        for row in batched_nms(boxes, best, classes, 0.5):
            if best[row] >= SURE and (word := self.detected[classes[row]]):
                yield word, boxes[row].clamp(0, 1).numpy()


def _with_more(
    graph: SceneGraph, vocabulary: Vocabulary, *found: Iterable[tuple[str, np.ndarray]]
) -> SceneGraph:
    """The graph's objects in our words, and the new ones of each list of names and (4,) shares."""
    assert graph.size is not None
    extent = np.tile(graph.size, 2)
    named = zip(map(word_for, graph.label_names), graph.boxes / extent, strict=True)
    objects = [(word, box) for word, box in named if word]
    for more in found:
        # The same thing may be there already, under another name or in another outline.
        objects += [
            (word, box)
            for word, box in more
            if all(box_iou(box, old) < (0.2 if word == name else 0.7) for name, old in objects)
        ]
    labels = [vocabulary.object_index[word] for word, _ in objects]
    all_boxes = np.array([box for _, box in objects]).reshape(-1, 4) * extent
    labelled = SceneGraph.build(vocabulary, graph.file_name, all_boxes, labels)
    return replace(labelled, width=graph.width, height=graph.height)


def detection_sets(cfg: CfgNode, folder: Path) -> dict[str, str]:
    """Label the photos, and write them into `folder`. Returns each set's path."""
    labeller = Labeller(cfg)
    vrd = with_mirrored_photos(photos_of("vrd_photos_train"), folder / "mirrored")
    everywhere = {*labeller.regions.names, *labeller.detected}
    # A set says nothing of the words that it lacks. DETR is spared Flickr's blurred photos.
    sets: dict[str, tuple[list[SceneGraph], Collection[str | None], bool]] = {
        "flickr": (photos_of("flickr_train"), set(WORDS), False),
        "vrd": (vrd, everywhere | set(map(word_for, vrd[0].vocabulary.objects)), True),
        "coco": (coco_photos(), everywhere | (set(WORDS) - ATTACHED), True),
    }
    paths = {}
    for name, (graphs, known, detect) in sets.items():
        vocabulary = Vocabulary(tuple(word for word in WORDS if word in known), ())
        paths[name] = written(folder / name, [labeller(x, vocabulary, detect) for x in graphs])
    return paths


def taught_set(teacher: SceneGraphPredictor, path: str, folder: Path) -> str:
    """One of those sets, with the teacher's boxes beside its own."""
    vocabulary, graphs = Vocabulary(WORDS, ()), []
    for graph in open_dataset(path):
        found = teacher(graph.file_name, choose=lambda scored, *_, **__: scored.objects)
        found = distinct_things(found := found.select_objects(found.scores >= TAUGHT), found)
        shares = found.boxes / np.tile([graph.width, graph.height], 2)
        graphs.append(_with_more(graph, vocabulary, zip(found.label_names, shares, strict=True)))
    return written(folder, graphs)


def score_shifts(words: Sequence[str]) -> Tensor:
    """(C,) to add to the heads' logits. Regions are labelled even where they are doubtful, and
    clothes and parts are left out even where they are plain."""
    regions = RegionNamer().names
    return SHIFT * torch.tensor([(word in ATTACHED) - (word in regions) for word in words])
