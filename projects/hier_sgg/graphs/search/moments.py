"""One match for each stretch of a video, however many frames it lasts."""

import numpy as np

from hier_sgg.annotations import Dataset

PAUSE = 2.0  # Seconds. A relation that is back within this time never ended.
_USUAL_RATE = 30  # Frames a second, for frames that have no time.


def moments(dataset: Dataset, scores: np.ndarray) -> np.ndarray:
    """(3, M) the best, the first and the last image of each stretch that scores, best first.

    A photo is a stretch by itself. Ties keep the data set's order.

    Args:
        scores: (I,) 0 for an image that does not match.
    """
    frames = dataset.frames()
    clips = np.arange(len(dataset))
    in_video = np.flatnonzero(frames >= 0)
    first_of_clip: dict[str, int] = {}
    names = zip(dataset.subset(in_video).file_names(), in_video.tolist(), strict=True)
    clips[in_video] = [first_of_clip.setdefault(name, image) for name, image in names]

    in_order = np.lexsort((frames, clips))
    places = np.flatnonzero(scores[in_order])
    images = in_order[places]
    starts = np.diff(clips[images], prepend=-1) != 0
    for after in np.flatnonzero(~starts & (np.diff(places, prepend=-1) > 1)).tolist():
        earlier, later = (_seconds(dataset, frames, images[i]) for i in (after - 1, after))
        starts[after] = later - earlier > PAUSE

    best = images[np.lexsort((-scores[images], starts.cumsum()))][starts]
    stretches = np.stack([best, images[starts], images[np.roll(starts, -1)]])
    return stretches[:, np.lexsort((best, -scores[best]))]


def _seconds(dataset: Dataset, frames: np.ndarray, image: int) -> float:
    time = dataset.time(image)
    return frames[image] / _USUAL_RATE if time is None else time
