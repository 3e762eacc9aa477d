"""flickr: the project's splits of Flickr30k Entities."""

from ..opening import open_dataset
from ..readers.flickr import CAPTIONS
from ..standard import downloaded
from .parts import Part, in_own_words, listed_ids, photos_of, with_ids


def splits() -> dict[str, Part]:
    whole = open_dataset(downloaded("flickr", f"flickr30k_entities/{CAPTIONS}").parent)
    parts, taken = {}, set()
    for split in "train", "val", "test":
        dataset = with_ids(whole, listed_ids(f"flickr_{split}"))
        parts[split] = Part(in_own_words(dataset), photos_of(dataset))
        taken.update(dataset.file_names())
    rest = whole.subset([name not in taken for name in whole.file_names()])
    return parts | {"rest": Part(in_own_words(rest))}
