"""One reader per format. A reader turns a `Source` into `Annotations`, and checks nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from hier_sgg.errors import InputError

from ..records import Annotations
from ..source import Source
from . import (
    coco,
    coco_results,
    flickr,
    fnet,
    gqa,
    hico,
    jsonl,
    label_studio,
    mot,
    open_images,
    open_images_csv,
    psg,
    sgb,
    sgb_results,
    svg,
    vg150,
    vidor,
    visual_genome,
    vrd,
    yolo,
)


@dataclass(frozen=True)
class Format:
    """`image_folders` are where its images may be, from the annotation file's folder."""

    title: str
    read: Callable[..., Annotations]
    image_folders: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()

    def open(self, source: Source, split: str | None) -> Annotations:
        if split is not None and split not in self.splits:
            known = f"its splits are {', '.join(self.splits)}" if self.splits else "it is one split"
            raise InputError(f"{source.path} has no split {split!r}: {known}")
        return self.read(source, split) if self.splits else self.read(source)


def _below(tops: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{top}/{name}" for top in tops for name in names)


# Sets that are cut from Visual Genome share its images, in a folder vg/ beside their own.
_VG = _below((".", "../vg", "../vg/images"), (".", "VG_100K", "VG_100K_2"))
_VRD = _below((".", "sg_dataset", "../sg_dataset"), ("sg_train_images", "sg_test_images"))
_HICO = _below((".", "hico_20160224_det/images", "../images"), (".", "train2015", "test2015"))

FORMATS = {
    "jsonl": Format("scene graph JSON Lines", jsonl.read, _VG),
    "coco": Format("COCO-style", coco.read),
    "vg_scene_graphs": Format(
        "Visual Genome's scene_graphs.json", visual_genome.read_scene_graphs, _VG
    ),
    "vg_relationships": Format(
        "Visual Genome's relationships.json", visual_genome.read_relationships, _VG
    ),
    "vg150": Format("VG150's HDF5", vg150.read, _VG, vg150.SPLITS),
    "vg_msdn": Format("VG-MSDN", fnet.read_named, _VG),
    "fnet": Format("FactorizableNet's VG-DR-Net or VRD", fnet.read_numbered, _VRD + _VG),
    "svg": Format("sVG", svg.read, _VG),
    "vrd": Format("VRD", vrd.read, _VRD),
    "gqa": Format("GQA", gqa.read, _VG),
    "gqa200": Format("GQA200", gqa.read_gqa200, _VG, gqa.GQA200_SPLITS),
    "psg": Format("OpenPSG", psg.read, ("coco", "../coco"), psg.SPLITS),
    "open_images": Format("PySGG's Open Images", open_images.read, ("../images",)),
    "hicodet": Format("hicodet's HICO-DET", hico.read_hicodet, _HICO),
    "qpic": Format("QPIC's HICO-DET", hico.read_qpic, _HICO),
    "flickr": Format("Flickr30k Entities", flickr.read, flickr.IMAGE_FOLDERS),
    "vidor": Format("VidOR or VidVRD", vidor.read, vidor.VIDEO_FOLDERS, vidor.SPLITS),
    "open_images_csv": Format(
        "Open Images' CSV", open_images_csv.read, open_images_csv.IMAGE_FOLDERS
    ),
    "label_studio": Format("Label Studio's JSON export", label_studio.read, ("media",)),
    "sgb_predictions": Format("Scene-Graph-Benchmark's predictions", sgb.read),
    "sgb_results": Format(
        "Scene-Graph-Benchmark's eval_results.pytorch", sgb_results.read, _VG, sgb_results.SPLITS
    ),
    "coco_results": Format("COCO results", coco_results.read, ("val2017", "test2017", "val2014")),
    "yolo": Format("a folder of YOLO labels", yolo.read, yolo.IMAGE_FOLDERS),
    "mot": Format("MOT text", mot.read, mot.IMAGE_FOLDERS),
}
