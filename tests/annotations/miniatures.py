"""Small data sets in every format, written from the formats' definitions and not from our readers.

Each writer takes a folder and scenes, and returns the annotation file.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from PIL import Image, ImageDraw

from hier_sgg.annotations import open_dataset
from hier_sgg.annotations.vg_h import build_vg_h

CLASSES = ["man", "horse", "hat", "tree"]
PREDICATES = ["on", "sitting on", "next to", "by", "wearing"]
COLOURS = ["red", "saddlebrown", "blue", "green"]


@dataclass
class Scene:
    id: int
    width: int
    height: int
    boxes: list  # Continuous corners, in whole pixels.
    labels: list
    relations: list  # Subject, object, predicate.

    @property
    def name(self):
        return f"{self.id}.jpg"


def make_scenes(count, seed=0):
    """Every object takes part in a relation, and relations meet the objects in their order."""
    rng = np.random.default_rng(seed)
    scenes = []
    for index in range(count):
        width, height = (128, 96) if index % 3 else (96, 128)
        objects = int(rng.integers(2, 6))
        low = rng.integers(0, [width - 40, height - 40], (objects, 2))
        boxes = np.hstack([low, low + rng.integers(16, 40, (objects, 2))])
        labels = rng.integers(len(CLASSES), size=objects).tolist()
        relations = [(i, i + 1, int(rng.integers(len(PREDICATES)))) for i in range(objects - 1)]
        scenes.append(Scene(100 + index, width, height, boxes.tolist(), labels, relations))
    return scenes


def write_miniature_datasets(root):
    """Fill a $DETECTRON2_DATASETS folder with vg150_*, vg_msdn_*, vg_drnet_* and vg_h_*."""
    root, scenes = Path(root), make_scenes(20)
    write_images(root / "vg" / "VG_100K", scenes[::2])
    write_images(root / "vg" / "VG_100K_2", scenes[1::2])
    write_vg150(root / "vg150", scenes)
    for split, part in ("train", scenes[:14]), ("test", scenes[14:]):
        write_msdn(root / "vg_msdn", part, f"{split}.json")
        write_fnet(root / "vg_drnet", part, f"{split}_normal.json")
    build_vg_h(open_dataset(write_scene_graphs(root / "vg", scenes)), root / "vg_h")
    return root


def write_images(folder, scenes):
    folder.mkdir(parents=True, exist_ok=True)
    for scene in scenes:
        image = Image.new("RGB", (scene.width, scene.height), "white")
        for (x1, y1, x2, y2), label in zip(scene.boxes, scene.labels, strict=True):
            ImageDraw.Draw(image).rectangle((x1, y1, x2 - 1, y2 - 1), COLOURS[label])
        image.save(folder / scene.name)


def dump(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def _xywh(box):
    return {"x": box[0], "y": box[1], "w": box[2] - box[0], "h": box[3] - box[1]}


def _inclusive(box):
    return [box[0], box[1], box[2] - 1, box[3] - 1]


def _size(scene):
    return {"width": scene.width, "height": scene.height}


def _objects(scene):
    return list(enumerate(zip(scene.boxes, scene.labels, strict=True)))


def write_jsonl(folder, scenes):
    dump(folder / "vocabulary.json", {"objects": CLASSES, "predicates": PREDICATES})
    lines = [
        {
            "file_name": scene.name,
            **_size(scene),
            "objects": [{"label": CLASSES[c], "box": box} for _, (box, c) in _objects(scene)],
            "relations": [
                {"subject": s, "predicate": PREDICATES[p], "object": o}
                for s, o, p in scene.relations
            ],
        }
        for scene in scenes
    ]
    (folder / "graphs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder / "graphs.jsonl"


def _plain_coco(scenes):
    """Ids have gaps, and the categories are not listed in their order."""
    return {
        "images": [{"id": scene.id, "file_name": scene.name, **_size(scene)} for scene in scenes],
        "annotations": [
            {
                "id": 10 * scene.id + i,
                "image_id": scene.id,
                "category_id": 3 * label,
                "bbox": list(_xywh(box).values()),
            }
            for scene in scenes
            for i, (box, label) in _objects(scene)
        ],
        "categories": [{"id": 3 * i, "name": name} for i, name in enumerate(CLASSES)][::-1],
    }


def write_coco(folder, scenes):
    relations = [
        {
            "image_id": scene.id,
            "subject_id": 10 * scene.id + s,
            "object_id": 10 * scene.id + o,
            "predicate_id": p + 1,
        }
        for scene in scenes
        for s, o, p in scene.relations
    ]
    content = {**_plain_coco(scenes), "rel_categories": PREDICATES, "rel_annotations": relations}
    return dump(folder / "_annotations.coco.json", content)


def write_reltr(folder, scenes):
    triples = {scene.id: [(s, o, p + 1) for s, o, p in scene.relations] for scene in scenes}
    dump(folder / "rel.json", {"rel_categories": ["__background__", *PREDICATES], "val": triples})
    return dump(folder / "val.json", _plain_coco(scenes))


def _write_image_data(folder, scenes):
    images = [{"image_id": scene.id, "coco_id": None, **_size(scene)} for scene in scenes]
    images.insert(1, {"image_id": 1592, "width": 1, "height": 1})  # One of the corrupt four.
    dump(folder / "image_data.json", images)


def _vg_objects(scene):
    return [
        {"object_id": 10 * scene.id + i, **_xywh(box), "names": [CLASSES[label]], "synsets": []}
        for i, (box, label) in _objects(scene)
    ]


def write_scene_graphs(folder, scenes):
    _write_image_data(folder, scenes)
    graphs = [
        {
            "image_id": scene.id,
            "objects": _vg_objects(scene),
            "relationships": [
                {
                    "subject_id": 10 * scene.id + s,
                    "object_id": 10 * scene.id + o,
                    "predicate": PREDICATES[p].upper(),
                }
                for s, o, p in scene.relations
            ],
        }
        for scene in scenes
    ]
    return dump(folder / "scene_graphs.json", graphs)


def write_relationships(folder, scenes):
    """Version 1.2, whose ends have `name`."""
    _write_image_data(folder, scenes)
    images = []
    for scene in scenes:
        ends = [{"name": item.pop("names")[0], **item} for item in _vg_objects(scene)]
        edges = [
            {"subject": ends[s], "object": ends[o], "predicate": f" {PREDICATES[p]}."}
            for s, o, p in scene.relations
        ]
        images.append({"relationships": edges, "image_id": scene.id})
    listing = [{"image_id": scene.id, "objects": _vg_objects(scene)} for scene in scenes]
    dump(folder / "objects.json", listing[::-1])
    return dump(folder / "relationships.json", images)


def write_vg150(folder, scenes):
    _write_image_data(folder, scenes)
    tables = {"idx_to_label": CLASSES, "idx_to_predicate": PREDICATES}
    dump(folder / "VG-SGG-dicts.json", {k: dict(enumerate(v, 1)) for k, v in tables.items()})
    boxes, labels, relations, spans = [], [], [], []
    for scene in scenes:
        first = len(boxes)
        spans.append(
            [
                (start, start + len(new) - 1) if new else (-1, -1)
                for start, new in [(first, scene.boxes), (len(relations), scene.relations)]
            ]
        )
        scale = 1024 / max(scene.width, scene.height)
        for box in scene.boxes:
            x, y, w, h = _xywh(box).values()
            left, top = (max(0, math.floor(scale * (value - 1))) for value in (x, y))
            w, h = math.ceil(scale * w), math.ceil(scale * h)
            boxes.append((left + w // 2, top + h // 2, w, h))
        labels += [[label + 1] for label in scene.labels]
        relations += [(first + s, first + o, p + 1) for s, o, p in scene.relations]
    spans, relations = np.array(spans, np.int32), np.array(relations, np.int32)
    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file["split"] = np.where(np.arange(len(scenes)) < 0.7 * len(scenes), 0, 2).astype(np.int32)
        file["img_to_first_box"], file["img_to_last_box"] = spans[:, 0].T
        file["img_to_first_rel"], file["img_to_last_rel"] = spans[:, 1].T
        file["boxes_1024"], file["labels"] = np.array(boxes, np.int32), labels
        file["relationships"], file["predicates"] = relations[:, :2], relations[:, 2:]
    return folder / "VG-SGG.h5"


def write_msdn(folder, scenes, name="train.json"):
    dump(folder / "categories.json", {"object": CLASSES, "predicate": PREDICATES})
    images = [
        {
            "path": scene.name,
            "id": position,
            **_size(scene),
            "regions": [],
            "objects": [
                {"class": CLASSES[c], "box": _inclusive(b)} for _, (b, c) in _objects(scene)
            ],
            "relationships": [
                {"sub_id": s, "obj_id": o, "predicate": PREDICATES[p]}
                for s, o, p in scene.relations
            ],
        }
        for position, scene in enumerate(scenes)
    ]
    return dump(folder / name, images)


def _write_name_lists(folder):
    dump(folder / "objects.json", CLASSES)
    dump(folder / "predicates.json", PREDICATES)


def write_fnet(folder, scenes, name="train_normal.json"):
    _write_name_lists(folder)
    images = [
        {
            "path": scene.name,
            "objects": [{"class": c + 1, "bbox": _inclusive(b)} for _, (b, c) in _objects(scene)],
            "relationships": [
                {"sub_id": s, "obj_id": o, "predicate": p + 1} for s, o, p in scene.relations
            ],
        }
        for scene in scenes
    ]
    return dump(folder / name, images)


def write_svg(folder, scenes):
    images = [
        {
            "id": scene.id,
            "relationships": [
                {
                    "phrase": [CLASSES[scene.labels[s]], PREDICATES[p], CLASSES[scene.labels[o]]],
                    "subject": scene.boxes[s],
                    "object": scene.boxes[o],
                }
                for s, o, p in scene.relations
            ],
        }
        for scene in scenes
    ]
    return dump(folder / "svg_train.json", images)


def write_vrd(folder, scenes):
    def end(scene, index):
        x1, y1, x2, y2 = scene.boxes[index]
        return {"category": scene.labels[index], "bbox": [y1 + 1, y2, x1 + 1, x2]}

    _write_name_lists(folder)
    images = {
        scene.name: [
            {"predicate": p, "subject": end(scene, s), "object": end(scene, o)}
            for s, o, p in scene.relations
        ]
        for scene in scenes
    }
    return dump(folder / "annotations_test.json", images)


def write_gqa(folder, scenes):
    def objects(scene):
        return {
            f"7{i}": {
                "name": CLASSES[label],
                **_xywh(box),
                "relations": [
                    {"name": PREDICATES[p], "object": f"7{o}"}
                    for s, o, p in scene.relations
                    if s == i
                ],
            }
            for i, (box, label) in _objects(scene)[::-1]
        }

    images = {scene.id: {**_size(scene), "objects": objects(scene)} for scene in scenes}
    return dump(folder / "val_sceneGraphs.json", images)


def write_gqa200(folder, scenes):
    names = {"ind_to_classes": CLASSES, "ind_to_predicates": PREDICATES}
    dump(folder / "GQA_200_ID_Info.json", {k: ["__background__", *v] for k, v in names.items()})
    lists = {
        "filenames_all": [scene.name for scene in scenes],
        "img_info_all": [_size(scene) for scene in scenes],
        "gt_boxes_all": [scene.boxes for scene in scenes],
        "gt_classes_all": [[label + 1 for label in scene.labels] for scene in scenes],
        "relationships_all": [[(s, o, p + 1) for s, o, p in scene.relations] for scene in scenes],
    }
    return dump(folder / "GQA_200_Test.json", lists)


def write_psg(folder, scenes):
    images = [
        {
            "image_id": str(scene.id),
            "file_name": scene.name,
            **_size(scene),
            "annotations": [{"bbox": box, "category_id": c} for _, (box, c) in _objects(scene)],
            "relations": scene.relations,
        }
        for scene in scenes
    ]
    content = {
        "data": images,
        "thing_classes": CLASSES[:3],
        "stuff_classes": CLASSES[3:],
        "predicate_classes": PREDICATES,
        "test_image_ids": [str(scene.id) for scene in scenes[-2:]],
    }
    return dump(folder / "psg.json", content)


def write_open_images(folder, scenes):
    dump(folder / "annotations" / "categories_dict.json", {"obj": CLASSES, "rel": PREDICATES})
    images = [
        {
            "img_fn": str(scene.id),
            "img_size": [scene.width, scene.height],
            "bbox": [_inclusive(box) for box in scene.boxes],
            "det_labels": scene.labels,
            "rel": scene.relations,
        }
        for scene in scenes
    ]
    return dump(folder / "annotations" / "vrd-val-anno.json", images)
