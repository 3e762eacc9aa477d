"""For formats whose boxes are fractions of a photo of which they give no size."""

from ..problems import Kind, Problem
from ..records import Record
from ..source import Source

LARGEST = 2  # A box may leave its photo, but a larger value is no fraction.
_SQUARE = 1000, 1000  # Stands in for a missing photo. Stretching changes no IoU.


def in_pixels(record: Record, source: Source, remarks: list[Problem]) -> Record:
    """Give the record its photo's size, and scale its boxes to that."""
    size = source.image_size(record.file_name)
    if size is None:
        cause = "its boxes are fractions of a photo that is missing or unreadable"
        remarks.append(Problem(Kind.NO_SIZE, record.where or "", cause, record.file_name))
    record.width, record.height = width, height = size or _SQUARE
    record.boxes = [
        (x1 * width, y1 * height, x2 * width, y2 * height) for x1, y1, x2, y2 in record.boxes
    ]
    return record
