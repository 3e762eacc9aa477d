"""Model-labelled boxes for walls, floors, water and other things that the data seldom boxes.

`regions.safetensors` is one linear layer from a ViT patch to 46 names and "none of them". To make
it, 3,000 COCO photos were cut into segments of like patches, the segments were clustered, and a
model named each cluster from pictures of it.
"""

import json
from pathlib import Path

import numpy as np
from safetensors import safe_open
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

SIDE = 48  # Of the map on which regions are outlined.
SURE = 0.7  # The chance of its name that a quarter of a region must reach.
SMALLEST = 0.006  # As a share of the photo.
# Things stand in front of these, so their pieces make one box.
EXPANSES = {
    *("sky", "ceiling", "floor", "street", "sidewalk", "runway", "track", "court", "grass", "dirt"),
    *("sand", "snow", "water", "mountain", "fence", "table", "wall", "blanket"),
}


class RegionNamer:
    def __init__(self) -> None:
        with safe_open(Path(__file__).with_name("regions.safetensors"), "pt") as file:
            self.names: list[str] = json.loads(file.metadata()["names"])
            self.weight, self.bias = (file.get_tensor(key).float() for key in ("weight", "bias"))

    def __call__(self, patches: Tensor) -> list[tuple[str, np.ndarray]]:
        """Names and (4,) boxes as shares of the photo, from its (S, S, D) "vit" map."""
        chances = F.linear(patches.float(), self.weight, self.bias).softmax(2).permute(2, 0, 1)
        chances = (chances + F.avg_pool2d(chances, 3, 1, 1, count_include_pad=False)) / 2
        best, owners = F.interpolate(chances[None], (SIDE, SIDE), mode="bilinear")[0].max(0)
        regions = []
        for index in set(owners.unique().tolist()) - {len(self.names)}:
            name, boxes = self.names[index], _pieces((owners == index).numpy(), best.numpy())
            if len(boxes) and name in EXPANSES:
                boxes = np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])[None]
            regions += [(name, box) for box in boxes]
        return regions


def _pieces(mask: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """(n, 4) boxes around the sure, connected parts of a (SIDE, SIDE) mask."""
    parts, _ = ndimage.label(mask)
    boxes = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        own = chances[parts == number]
        if len(own) >= SMALLEST * SIDE**2 and np.quantile(own, 0.75) >= SURE:
            boxes.append([columns.start, rows.start, columns.stop, rows.stop])
    return np.array(boxes).reshape(-1, 4) / SIDE
