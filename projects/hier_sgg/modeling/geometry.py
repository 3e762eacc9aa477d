"""Geometry of box pairs. Boxes are (..., 4) [x1, y1, x2, y2], and leading dimensions broadcast."""

import torch
from detectron2.modeling.box_regression import Box2BoxTransform
from torch import Tensor

NUM_PAIR_FEATURES = 37
BOX_CODER = Box2BoxTransform(weights=(10.0, 10.0, 5.0, 5.0))


def enclosing(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1)


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Tensor) -> Tensor:
    """(..., 2) widths and heights of at least one pixel, which makes them safe to divide by."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1)


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(a: Tensor, b: Tensor) -> Tensor:
    """(...,) areas."""
    width = a[..., 2].minimum(b[..., 2]) - a[..., 0].maximum(b[..., 0])
    height = a[..., 3].minimum(b[..., 3]) - a[..., 1].maximum(b[..., 1])
    return width.clamp_(min=0) * height.clamp_(min=0)


def pairwise_ious(a: Tensor, b: Tensor) -> Tensor:
    """(..., n, m) of (..., n, 4) and (..., m, 4) boxes."""
    a, b = a[..., :, None, :], b[..., None, :, :]
    shared = intersections(a, b)
    return shared / (areas(a) + areas(b) - shared).clamp(min=1e-12)


def box_features(boxes: Tensor, image_sizes: Tensor) -> Tensor:
    """(N, 6): the corners and the area as shares of the (N, 2) image size, and height / width."""
    size = sizes(boxes)
    area = (size / image_sizes).prod(1, keepdim=True)
    return torch.cat([boxes / image_sizes.repeat(1, 2), area, size[:, 1:] / size[:, :1]], 1)


def pair_features(subjects: Tensor, objects: Tensor, image_sizes: Tensor) -> Tensor:
    """(P, 37) numbers of about unit scale that say how two (P, 4) boxes lie in their image.

    Args:
        image_sizes: (P, 2) width and height.
    """
    image, union = image_sizes.repeat(1, 2), sizes(enclosing(subjects, objects)).repeat(1, 2)
    subject_size, object_size = sizes(subjects), sizes(objects)
    subject_area, object_area = subject_size.prod(1), object_size.prod(1)
    shift = centres(subjects) - centres(objects)
    overlap = intersections(subjects, objects)
    shares = [subject_area + object_area - overlap, subject_area, object_area]
    gaps = subjects - objects.roll(2, 1)  # From each edge to the other box's opposite edge.
    columns = [
        4 * subjects / image - 2,
        4 * objects / image - 2,
        (subject_size / image_sizes).log() + 1,
        (object_size / image_sizes).log() + 1,
        (subject_size / object_size).log(),
        torch.stack(
            [subject_size[:, 0] / subject_size[:, 1], object_size[:, 0] / object_size[:, 1]], 1
        ).log(),
        (shift / subject_size).asinh(),
        (shift / object_size).asinh(),
        4 * shift / image_sizes,
        3 * overlap[:, None] / torch.stack(shares, 1) - 1,
        3 * (subjects - objects) / union,
        2 * gaps / union,
        (20 * gaps / image).tanh(),  # Whether those edges touch.
    ]
    return torch.cat(columns, 1)
