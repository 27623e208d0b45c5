"""The transform online, in constant time: each point adds one line to a canvas that is kept."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from gazeline.geometry.angles import Floats
from gazeline.refinement.arrays import Array, Saved
from gazeline.refinement.gaze_log import Flags
from gazeline.refinement.heatmaps import Canvas, blurred, draw_path, new_canvas
from gazeline.refinement.person_transform import moved
from gazeline.refinement.transform_network import PersonTransform

# The released code's constants: it mistakes a shorter history for a shrunken one.
WARM_UP_POINTS = 2000
_REFRESH_GROWTH = 1.01


def _canvas(text: str) -> Canvas:
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8))
    return bits.reshape(new_canvas().shape)


def _text(canvas: Canvas) -> str:
    return np.packbits(canvas).tobytes().hex()


class LiveTransform(Saved):
    canvas: Annotated[Canvas, PlainValidator(_canvas), PlainSerializer(_text)] = Field(
        default_factory=new_canvas
    )
    last: Array = np.zeros((0, 2))
    affine: Array = np.eye(3, 2)
    count: int = 0
    refresh_at: int = WARM_UP_POINTS

    def push(self, points: Floats, counted: Flags, transform: PersonTransform) -> Floats:
        """(N, 2) screen points, each moved by the affine of the `counted` points before it."""
        joining, due = counted.nonzero()[0], self.refresh_at - self.count
        parts, start = [], 0
        while len(joining) >= due:
            end = joining[due - 1] + 1
            parts.append(moved(points[start:end], self.affine))
            self._draw(points[joining[:due]])
            self.affine = transform.undoing(blurred(self.canvas))
            self.refresh_at = math.ceil(_REFRESH_GROWTH * self.count)
            start, joining, due = end, joining[due:], self.refresh_at - self.count
        self._draw(points[joining])
        return np.concatenate([*parts, moved(points[start:], self.affine)])

    def _draw(self, points: Floats) -> None:
        if len(points):
            draw_path(self.canvas, np.concatenate([self.last, points]))
            self.last, self.count = points[-1:].copy(), self.count + len(points)
