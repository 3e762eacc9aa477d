import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tests.metrics.cases import VOCABULARY, random_images

from hier_sgg.annotations import Dataset
from hier_sgg.metrics import GroundTruth, Scorer
from hier_sgg.structures import SceneGraph


def coco_records(graphs):
    return [
        {
            "image_id": image,
            "category_id": label,
            "bbox": [x, y, right - x, bottom - y],
            "score": score,
        }
        for image, g in enumerate(graphs)
        for label, (x, y, right, bottom), score in zip(
            g.labels.tolist(), g.boxes.tolist(), g.scores.tolist(), strict=True
        )
    ]


def box_ap(truths, predictions):
    scorer = Scorer(GroundTruth(Dataset.from_graphs(truths, VOCABULARY)), box_ap=True)
    for image in reversed(range(len(predictions))):
        scorer.add(image, predictions[image])
    return scorer.box_ap()


@pytest.mark.parametrize("copies", [1, 40])  # 40 go past COCO's 100 detections of a class.
@pytest.mark.parametrize("seed", range(3))
def test_class_by_class_equals_pycocotools_on_the_whole_set(seed, copies):
    truths, candidates = random_images(seed, 20)
    found = [
        SceneGraph.build(
            VOCABULARY,
            g.file_name,
            g.boxes.repeat(copies, 0),
            g.labels.repeat(copies),
            scores=g.scores.repeat(copies),
        )
        for g in (c.objects for c in candidates)
    ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(20)],
        "categories": [{"id": label} for label in range(3)],
        "annotations": [
            record | {"id": number, "iscrowd": 0, "area": 1}
            for number, record in enumerate(coco_records(truths), 1)
        ],
    }
    coco.createIndex()
    whole = COCOeval(coco, coco.loadRes(coco_records(found)), "bbox")
    whole.evaluate()
    whole.accumulate()
    whole.summarize()
    assert list(box_ap(truths, found).values()) == pytest.approx(100 * whole.stats[:3])


def test_perfect_and_absent_detections():
    truths, _ = random_images(0, 5)
    assert box_ap(truths, truths)["AP"] == pytest.approx(100)
    assert box_ap(truths, [])["AP"] == 0
