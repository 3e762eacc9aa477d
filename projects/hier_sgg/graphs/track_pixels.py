"""What tracking reads from a frame: the colours of its boxes, and how far the camera has turned.

Both sample a fixed number of pixels, so a large frame costs no more than a small one. Frames are
(H, W, 3) uint8 RGB, and positions are shares of their width and height.
"""

import numpy as np
from PIL import Image

# The histogram of Pérez et al., 2002: hue by saturation, and for grey or dark pixels the value.
_LEVELS = 10
_BINS = _LEVELS**2 + _LEVELS
_STRIPES, _SAMPLES = 2, 16  # Of a box, and along each of its sides.
COLOR_BINS = _STRIPES * _BINS
_THUMBNAIL = 96
_WINDOW = np.outer(*[np.hanning(_THUMBNAIL)] * 2).astype(np.float32)


def box_colors(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, COLOR_BINS) histograms, each summing to 1, of the upper and lower half of (N, 4) boxes.

    The outer tenth of a box is left out, as it is mostly background.
    """
    steps = np.linspace(0.1, 0.9, _SAMPLES)[:, None]
    points = boxes[:, None, :2] + steps * (boxes[:, None, 2:] - boxes[:, None, :2])
    size = np.array(pixels.shape[1::-1])
    x, y = (points * size).clip(0, size - 1).astype(int).transpose(2, 0, 1)
    samples = pixels[y[:, :, None], x[:, None]].reshape(-1, _SAMPLES**2 // _STRIPES, 3)
    hsv = np.array(Image.fromarray(samples).convert("HSV"), np.int32) * _LEVELS // 256
    hue, saturation, value = hsv.transpose(2, 0, 1)
    bins = np.where((saturation > 0) & (value > 1), hue * _LEVELS + saturation, _LEVELS**2 + value)
    bins = bins + np.arange(len(samples))[:, None] * _BINS
    counts = np.bincount(bins.ravel(), minlength=len(boxes) * COLOR_BINS)
    return counts.reshape(-1, COLOR_BINS) / _SAMPLES**2


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """A small square of the green channel, with a mean of 0."""
    y, x = (np.arange(2 * _THUMBNAIL) * side // (2 * _THUMBNAIL) for side in pixels.shape[:2])
    green = pixels[y, :, 1][:, x].astype(np.float32)
    small = green[::2, ::2] + green[::2, 1::2] + green[1::2, ::2] + green[1::2, 1::2]
    return small - small.mean()


def camera_shift(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(2,) how far the scene moved between two thumbnails, by phase correlation.

    It is 0 unless the shift lays most of one frame on the other better than no shift does. So one
    large object that moves, or a cut, is not taken for the camera.
    """
    cross = np.fft.rfft2(after * _WINDOW) * np.fft.rfft2(before * _WINDOW).conj()
    peaks = np.fft.irfft2(cross / (np.abs(cross) + 1e-9))
    peak = np.array(np.unravel_index(peaks.argmax(), peaks.shape))
    shift = (peak + _THUMBNAIL // 2) % _THUMBNAIL - _THUMBNAIL // 2
    if not shift.any():
        return np.zeros(2)
    shared = tuple(slice(max(step, 0), _THUMBNAIL + min(step, 0)) for step in shift)
    moved, still = (np.abs(after - x)[shared] for x in (np.roll(before, shift, (0, 1)), before))
    return shift[::-1] / _THUMBNAIL * ((moved < still).sum() > (moved > still).sum())
