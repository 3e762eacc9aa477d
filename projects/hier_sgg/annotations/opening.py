"""From what a user types (a name, a file or a folder) to a `Dataset`."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath

from .cache import cached
from .collect import collect
from .dataset import Dataset
from .fit import graph_misfit
from .folders import ImageFolders
from .images import UnreadableImage, image_size
from .problems import Kind, Problem
from .readers import FORMATS, yolo
from .readers.detect import annotation_file_in, detect, is_sgb_results
from .source import Source, Stamp, listing_stamp, stamp
from .standard import STANDARD_NAMES, locate_standard
from .store import Store

logger = logging.getLogger(__name__)

_IMAGES_WATCHED = 64  # Of those whose size was read, to notice images that arrive or change.
# Published sets have the odd record that misfits its photo. Only that image is then refused.
_STRAY_MISFITS = 0.04
_LARGE = 50_000_000  # Bytes, from which reading takes long enough to be announced.


def open_dataset(source: StrPath, images: StrPath | None = None) -> Dataset:
    """Open a standard name, an annotation file of any known format, or a folder that has one.

    Args:
        source: add `:train`, `:val` or `:test` to a file that holds several splits.
        images: a folder to look in for images, before the annotation file's own.
    """
    dataset = open_leniently(source, images)
    advice = (
        "`hier-sgg data check` lists every problem, "
        "and `hier-sgg data convert --drop-bad` writes a copy without them"
    )
    dataset.store.refuse_errors(advice)
    _refuse_other_photos(dataset)
    dataset.store.log_problems()
    return dataset


def open_ground_truth(source: StrPath, images: StrPath | None = None) -> Dataset:
    """As `open_dataset`. Of a file that has predictions too, this is the truth."""
    location = _locate(os.fspath(source), ())
    if location.split is None and is_sgb_results(location.path):
        source = f"{location.path}:truth"
    return open_dataset(source, images)


def _refuse_other_photos(dataset: Dataset) -> None:
    """Try the boxes on some of the photos, so that a run does not start on the wrong copies."""
    tried, faults = 0, []
    for index in range(0, len(dataset), len(dataset) // _IMAGES_WATCHED + 1):
        if os.path.isfile(path := dataset.image_path(index)):
            graph = dataset[index]
            with suppress(UnreadableImage):
                if cause := graph_misfit(graph, image_size(path, graph.size)):
                    faults.append((index, cause))
                tried += 1
    if len(faults) > _STRAY_MISFITS * tried:
        index, cause = faults[0]
        first = Problem(Kind.MISFIT, dataset.store.places()[index], cause, dataset.file_name(index))
        raise InputError(
            f"{dataset.store.header.origin}, {first}. Of {tried} images tried, {len(faults)} "
            "did not fit; `hier-sgg data check` lists them all"
        )


def open_leniently(source: StrPath, images: StrPath | None = None) -> Dataset:
    """As `open_dataset`, but leaves out what is bad. `dataset.store.problems()` says what."""
    if images is not None and not os.path.isdir(images):
        raise InputError(f"{images} is not a folder of images")
    location = _locate(os.fspath(source), () if images is None else (_absolute(images),))
    store = cached(location, location.read, location.has_same_images)
    if location.split is None and store.header.format in ("vg150", "psg"):
        logger.warning("Using every split of %s; add :train, :val or :test for one", location.path)
    return Dataset(store, location.image_folders(store.header.format, store.header.folders))


@dataclass(frozen=True)
class _Location:
    path: Path
    split: str | None = None
    images: tuple[Path, ...] = ()

    def image_folders(self, format_name: str, listed: Sequence[str] = ()) -> ImageFolders:
        roots = [*self.images, self.path.parent]
        below = [name.format(name=self.path.name) for name in FORMATS[format_name].image_folders]
        names = ["", "images", *below, *(f"images/{name}" for name in below if ".." not in name)]
        folders = [root / name for root in roots for name in names]
        folders += [self.path.parent / name for name in listed]
        return ImageFolders(
            tuple(dict.fromkeys(_absolute(folder) for folder in folders if os.path.isdir(folder))),
            self.images or tuple(self.path.parent / name for name in ("images", "photos")),
        )

    def read(self) -> Store:
        if self.path.stat().st_size > _LARGE:
            logger.info("Reading %s, once", self.path)
        source = Source(self.path)
        name = detect(source)
        source.images = self.image_folders(name)
        annotations = FORMATS[name].open(source, self.split)
        annotations.doubt_sizes = annotations.doubt_sizes and bool(source.photos())
        store = collect(annotations, str(self.path), source.image_size)
        asked = source.images_asked
        watched = asked[:: len(asked) // _IMAGES_WATCHED + 1]
        store.header.format, store.header.files = name, source.stamps
        store.header.images = _image_stamps(source.images, watched)
        store.header.listings, store.header.folders = source.listings, annotations.folders
        store.header.photos = len(source.images.photos()) if source.photos_counted else None
        return store

    def has_same_images(self, store: Store) -> bool:
        folders, old = self.image_folders(store.header.format), store.header.images
        same_number = store.header.photos is None or store.header.photos == len(folders.photos())
        same_files = all(listing_stamp(f) == files for f, files in store.header.listings.items())
        return same_number and same_files and _image_stamps(folders, list(old)) == old


def _image_stamps(folders: ImageFolders, file_names: list[str]) -> dict[str, Stamp]:
    return {name: stamp(folders.find(name)) for name in file_names}


def _absolute(path: StrPath) -> Path:
    # Links stay as they are: a file's companions lie beside the link, not beside its target.
    return Path(os.path.abspath(os.path.expanduser(path)))


def _locate(source: str, images: tuple[Path, ...]) -> _Location:
    if source in STANDARD_NAMES:
        try:
            path, split = locate_standard(source)
            return _Location(_absolute(path), split, images)
        except InputError:
            if not os.path.exists(source):  # The user's own folder may have such a name.
                raise
    if source.startswith("shapes_") and not os.path.exists(source):
        from . import scenes

        if source in scenes.SCENE_SETS:
            return _Location(_absolute(scenes.ensure_scenes(source)), None, images)
    path, split = _absolute(source), None
    if not path.exists() and ":" in path.name:
        name, split = path.name.rsplit(":", 1)
        path = path.with_name(name)
    if path.is_file() and path.suffix.lower() in (".yaml", ".yml"):  # It names a YOLO set.
        path = path.parent
    if path.is_dir() and split is not None and (labels := yolo.labels_in(path, split)):
        path, split = labels, None
    elif path.is_dir():
        path = annotation_file_in(path)
    elif not path.is_file():
        from .scenes import SCENE_SETS

        hint = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
        hint = did_you_mean(source, (*STANDARD_NAMES, *SCENE_SETS)) or hint
        raise InputError(f"{source} is not a file, a folder or the name of a data set.{hint}")
    return _Location(path, split, images)
