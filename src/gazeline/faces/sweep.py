"""This module spreads the search for new faces over frames, and skips what has not changed."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from gazeline.faces.mesh import FACE_HEIGHT_MM, Mesh, Window
from gazeline.faces.search import window_pyramid
from gazeline.geometry.patch import Image

# The smallest face that the detector finds in a window covers about sixteen cells of a thumbnail.
_THUMBNAIL_CELLS = 32
_MIN_CHANGED_CELLS = 4
_MIN_CHANGE = 10  # in levels of a colour channel; a camera's noise is less, once it is averaged
# A faint face may be missed once and found later, though nothing has moved. So no window is skipped
# more often than this in a row.
_MAX_SKIPS = 4


class Sweep:
    """A sweep goes round the windows of the pyramid, for frames of one size."""

    def __init__(self) -> None:
        self._windows: Iterator[Window] | None = None
        self._thumbnails: dict[Window, Image] = {}  # of each window, when it was last searched
        self._skips: Counter[Window] = Counter()

    def next_windows(self, image: Image, count: int, known: Sequence[Mesh]) -> list[Window]:
        """Return those of the next `count` windows that have changed, apart from `known` faces."""
        if self._windows is None:
            self._windows = _endless_windows(image)
        windows = []
        for window in itertools.islice(self._windows, count):
            thumbnail, last = _thumbnail(image, window), self._thumbnails.get(window)
            is_still = last is not None and not _has_changed(last, thumbnail, window, known)
            if is_still and self._skips[window] < _MAX_SKIPS:
                self._skips[window] += 1
            else:
                self._thumbnails[window], self._skips[window] = thumbnail, 0
                windows.append(window)
        return windows


def _endless_windows(image: Image) -> Iterator[Window]:
    """Yield one window of each level in turn, so that the larger a face, the sooner it is found."""
    levels = [itertools.cycle(level) for level in window_pyramid(image)]
    return (next(level) for level in itertools.cycle(levels))


def _thumbnail(image: Image, window: Window) -> Image:
    """Return a window in a few cells, each the mean of four samples, and black past the image."""
    samples = 2 * _THUMBNAIL_CELLS
    step_px = window.side_px / samples
    to_image = np.array([[step_px, 0, window.left_px], [0, step_px, window.top_px]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpAffine(image, to_image, (samples, samples), flags=flags)
    size = (_THUMBNAIL_CELLS, _THUMBNAIL_CELLS)
    return np.asarray(cv2.resize(sampled, size, interpolation=cv2.INTER_AREA), np.uint8)


def _has_changed(before: Image, now: Image, window: Window, known: Sequence[Mesh]) -> bool:
    """Return whether two thumbnails differ in enough cells that no known face covers."""
    rows, columns = np.nonzero(cv2.absdiff(before, now).max(axis=2) > _MIN_CHANGE)
    cell_px = window.side_px / _THUMBNAIL_CELLS
    changed_px = (np.column_stack([columns, rows]) + 0.5) * cell_px + window[:2]
    for mesh in known:
        distances_px = np.linalg.norm(changed_px - mesh.region.centre_px, axis=1)
        changed_px = changed_px[distances_px > FACE_HEIGHT_MM * mesh.region.px_per_mm / 2]
    return len(changed_px) >= _MIN_CHANGED_CELLS
