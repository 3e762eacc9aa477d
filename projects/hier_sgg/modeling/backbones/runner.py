"""From the mapper's dicts to a backbone's maps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import Backbone
from detectron2.structures import ImageList, Instances
from torch import Tensor, nn

from .feature_cache import FeatureCache, digest

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Traits:
    """How a backbone differs from Detectron2's own. It says so in its attribute `traits`.

    Attributes:
        reads_pixels: if not, it is called with the images' `Instances`.
        is_selective: it is also called with the names of the maps that are needed.
        is_frozen: it is never trained.
        is_pretrained: MODEL.WEIGHTS takes the place of its download, and so must hold it.
        image_format, pixel_mean, pixel_std: what its weights expect, whatever the config says.
        min_side: thinner images are padded, or its pooling would leave no pixel.
    """

    reads_pixels: bool = True
    is_selective: bool = False
    is_frozen: bool = False
    is_pretrained: bool = False
    image_format: str = ""
    pixel_mean: Sequence[float] = ()
    pixel_std: Sequence[float] = ()
    min_side: int = 32


def traits_of(backbone: Backbone) -> Traits:
    return getattr(backbone, "traits", Traits())


@dataclass(frozen=True)
class Features:
    """What the stages get to see of B images.

    Attributes:
        maps: (B, D, h, w) by name, padded with zeros to one size.
        image_sizes: each resized image's height and width.
        for_source: (B, ...) what the source of objects computed in the same pass.
    """

    maps: Tensors
    image_sizes: list[tuple[int, int]]
    for_source: Tensors = field(default_factory=dict)

    def of_image(self, index: int) -> "Features":
        rows = slice(index, index + 1)
        maps, more = (
            {name: x[rows] for name, x in y.items()} for y in (self.maps, self.for_source)
        )
        return Features(maps, self.image_sizes[rows], more)


class Looker(Protocol):
    """The side of a `Source` that calls the backbone."""

    def layout(self, inputs: dict[str, Any]) -> Instances: ...

    def look(
        self, backbone: Backbone, batch: Any, maps: Collection[str]
    ) -> tuple[Tensors, Tensors]: ...


class BackboneRunner(nn.Module):
    """
    Args:
        image_format: that of the mapper's images.
        pixel_mean, pixel_std: for a backbone that has none of its own.
        cache_bytes: disk space for a frozen backbone's output on training images.
    """

    pixel_mean: Tensor
    pixel_std: Tensor

    @configurable
    def __init__(
        self,
        *,
        traits: Traits,
        image_format: str,
        pixel_mean: Sequence[float],
        pixel_std: Sequence[float],
        cache_bytes: float = 0,
    ) -> None:
        super().__init__()
        self.traits, self.cache_bytes = traits, cache_bytes
        self.swaps_channels = traits.image_format not in ("", image_format)
        for name, values in ("pixel_mean", pixel_mean), ("pixel_std", pixel_std):
            values = getattr(traits, name) or values
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)
        self._cache: FeatureCache | None = None
        self.register_load_state_dict_post_hook(_forget_cache)

    @classmethod
    def from_config(cls, cfg: CfgNode, traits: Traits) -> dict[str, Any]:
        repeats = len(set(cfg.INPUT.MIN_SIZE_TRAIN)) == 1 and not cfg.INPUT.CROP.ENABLED
        return {
            "traits": traits,
            "image_format": cfg.INPUT.FORMAT,
            "pixel_mean": cfg.MODEL.PIXEL_MEAN,
            "pixel_std": cfg.MODEL.PIXEL_STD,
            "cache_bytes": cfg.MODEL.BACKBONE.CACHE_GIB * 2**30 if repeats else 0,
        }

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def sees(self, inputs: dict[str, Any]) -> bool:
        return "image" in inputs or not self.traits.reads_pixels

    def forward(
        self, backbone: Backbone, source: Looker, maps: Collection[str], batch: list[dict[str, Any]]
    ) -> Features:
        """The batch's `maps`, and whatever `source` needs."""
        if self.traits.reads_pixels:
            prepared, sizes = self._pixels(batch, backbone.size_divisibility), _sizes(batch)
        else:
            prepared = [source.layout(inputs).to(self.device) for inputs in batch]
            sizes = [instances.image_size for instances in prepared]
        outputs, for_source = source.look(backbone, prepared, maps)
        return Features(outputs, sizes, for_source)

    def run_frozen(
        self, backbone: Backbone, source: Looker, maps: Collection[str], batch: list[dict[str, Any]]
    ) -> Features:
        """The same, with each image as it is seen at inference, and from the cache if it can be."""

        def compute(inputs: dict[str, Any]) -> tuple[Tensors, Tensors]:
            features = self(backbone, source, maps, [inputs])
            return features.maps, features.for_source

        cache, images = self._cache_for(backbone, f"{type(source).__name__}{sorted(maps)}"), []
        for inputs in batch:
            run = partial(compute, inputs)
            images.append(cache.get(inputs["image"], run, self.device) if cache else run())
        own, more = zip(*images, strict=True)
        padded = {name: ImageList.from_tensors([x[name][0] for x in own]).tensor for name in own[0]}
        joined = {name: torch.cat([x[name] for x in more]) for name in more[0]}
        return Features(padded, _sizes(batch), joined)

    def _pixels(self, batch: list[dict[str, Any]], divisibility: int) -> Any:
        """(B, 3, H, W), normalised and padded."""
        images = [inputs["image"].to(self.device) for inputs in batch]
        images = [image.flip(0) if self.swaps_channels else image for image in images]
        images = [(image - self.pixel_mean) / self.pixel_std for image in images]
        pixels, side = ImageList.from_tensors(images, divisibility).tensor, self.traits.min_side
        if side and min(pixels.shape[2:]) < side:
            height, width = pixels.shape[2:]
            pixels = nn.functional.pad(pixels, (0, max(side - width, 0), 0, max(side - height, 0)))
        return pixels.contiguous(memory_format=torch.channels_last)

    def _cache_for(self, backbone: Backbone, outputs: str) -> FeatureCache | None:
        if self.cache_bytes and self._cache is None:
            kind = self.device.type
            dtype = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind)
            weights = [*backbone.state_dict().values(), self.pixel_mean, self.pixel_std]
            setting = backbone, backbone.output_shape(), outputs, self.swaps_channels, kind, dtype
            self._cache = FeatureCache(digest(weights, str(setting)), self.cache_bytes)
        return self._cache


def _sizes(batch: list[dict[str, Any]]) -> list[tuple[int, int]]:
    return [tuple(inputs["image"].shape[1:]) for inputs in batch]


def _forget_cache(runner: BackboneRunner, _: Any) -> None:
    runner._cache = None  # Its key stands for the weights that were there before.
