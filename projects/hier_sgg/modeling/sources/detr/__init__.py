"""Objects from a pretrained detector of the DETR family, as it is or tuned on cached features.

Inside this package Q is boxes an image, C counts the source's own classes, and boxes are shares
of the image. Start at source.py.
"""

from .source import Detr

__all__ = ["Detr"]
