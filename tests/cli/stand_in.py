"""What the tests of `hier-sgg predict` share: the base of a stand-in for the model."""

import re
from types import SimpleNamespace

from hier_sgg.errors import InputError
from hier_sgg.structures import Vocabulary


def config(device="cpu"):
    return SimpleNamespace(MODEL=SimpleNamespace(WEIGHTS="weights", DEVICE=device, DETR={}))


class StandIn:
    """A subclass gives `hierarchy`, and a `__call__` for one photo."""

    shorter_side, needs_boxes, reads_pixels = 1000, False, True
    vocabulary = Vocabulary((), ())
    cfg = config()

    def __init__(self, weights, **options):
        pass

    def answer(self, requests):
        for request in requests:
            try:
                yield self(request.image, request.objects, choose=request.choose)
            except InputError as error:
                yield error


def contents(folder):
    """Without hidden files: the lock, the journal and the records."""
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    return {name: data for name, data in files.items() if not re.search(r"(^|/)\.", name)}
