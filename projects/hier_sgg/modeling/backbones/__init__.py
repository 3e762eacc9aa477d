"""Backbones beside Detectron2's own, and running any of them on a batch."""

from .detr import DetrBackbone, add_detr_config
from .layout import LayoutBackbone, add_layout_config
from .runner import BackboneRunner, Features, Traits, traits_of
from .timm_models import TimmBackbone, add_timm_config

CONFIG_SECTIONS = add_timm_config, add_detr_config, add_layout_config

__all__ = [
    "CONFIG_SECTIONS",
    "BackboneRunner",
    "DetrBackbone",
    "Features",
    "LayoutBackbone",
    "TimmBackbone",
    "Traits",
    "traits_of",
]
