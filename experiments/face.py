"""People from ICT-FaceKit's eye region: their shape, how their lids move, and their skin.

Lengths are in the head's frame, from the centre of the mesh's ball: x outward, y down, z back.
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats
from gazeline.synthesis.shading import bump, inside

_FIRST_BALL_VERTEX, _CORNER_VERTICES = 21451, (3742, 3721)
_TO_HEAD_FRAME = np.array([1, -1, -1], np.float32)

# The skin has two textures: one by x and y, and one by angle round the eye and distance from it.
FACE_Y_MM, FACE_X_MM = np.ogrid[-36:36:0.5, -48:48:0.5]
LID_MM, LID_DEG = np.ogrid[0:20:0.2, 0:361:3.0]  # 0° is outward, 90° down and 270° up


class FaceModel:
    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            numbers, triangles = file["obj_vertex"], file["triangles"].astype(np.int64)
            mean_mm, modes_mm, shapes_mm = (
                file[key] * _TO_HEAD_FRAME
                for key in ("vertices_mm", "identities_mm", "expressions_mm")
            )
            names = [name.removesuffix("_L") for name in file["expression_names"]]
        is_skin = numbers < _FIRST_BALL_VERTEX
        self.corners = [int(np.flatnonzero(numbers[is_skin] == n)[0]) for n in _CORNER_VERTICES]
        self.triangles = (is_skin.cumsum() - 1)[triangles[is_skin[triangles].all(1)]]
        is_sclera = ~is_skin & (mean_mm[:, 2] > mean_mm[~is_skin, 2].min() + 6)
        centre_mm, self.ball_mm = _fit_sphere(mean_mm[is_sclera])
        balls = [_fit_sphere((mean_mm + mode_mm)[is_sclera]) for mode_mm in modes_mm]
        self.ball_modes_mm = np.array([radius_mm - self.ball_mm for _, radius_mm in balls])
        moves_mm = np.array([moved_mm - centre_mm for moved_mm, _ in balls])
        self.mean_mm = mean_mm[is_skin] - centre_mm
        self.modes_mm = np.ascontiguousarray(modes_mm[:, is_skin] - moves_mm[:, None])
        self.shapes_mm = dict(zip(names, shapes_mm[:, is_skin], strict=True))

        above_ball_mm = np.linalg.norm(self.mean_mm, axis=1) - self.ball_mm
        margin_mm = self._contour(above_ball_mm) @ self.mean_mm
        apart_mm = np.linalg.norm(self.mean_mm[:, None] - margin_mm, axis=2)
        self.from_margin_mm = np.where(above_ball_mm > 0, apart_mm.min(1), 0)
        self.lash_line = self._contour(self.from_margin_mm - 1.6)
        self.lash_line_deg = around_deg(self.lash_line @ self.mean_mm)
        x, y, _ = self.mean_mm.T
        self.is_upper = inside(2.4 - 0.07 * x - y, 3)[:, None]
        # The lower lid slides over the ball, by a radian at its middle and not at the corners.
        z = self.mean_mm[:, 2]
        reach = bump(self.from_margin_mm, 7) * np.maximum(1 - ((x - 1) / 14) ** 2, 0)
        self.lower_slide_mm = np.column_stack([0 * x, z, -y]) * reach[:, None] * (1 - self.is_upper)

    def _contour(self, field: Floats) -> Floats:
        """Weights over vertices of the points where `field` is zero, in order round the eye."""
        edges = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        first, second = edges[(field[edges[:, 0]] < 0) & (field[edges[:, 1]] >= 0)].T
        share = field[first] / (field[first] - field[second])
        weights, rows = np.zeros((len(share), len(field)), np.float32), np.arange(len(share))
        weights[rows, first], weights[rows, second] = 1 - share, share
        return weights[np.argsort(around_deg(weights @ self.mean_mm))]


def around_deg(points_mm: Floats) -> Floats:
    return np.degrees(np.arctan2(1.6 * (points_mm[:, 1] - 2), points_mm[:, 0])) % 360


def _fit_sphere(points_mm: Floats) -> tuple[Floats, float]:
    terms = np.column_stack([2 * points_mm, np.ones(len(points_mm))])
    fit = np.linalg.lstsq(terms, (points_mm.astype(float) ** 2).sum(1))[0]
    return fit[:3].astype(np.float32), float(np.sqrt(fit[3] + fit[:3] @ fit[:3]))


def noise(rng: Generator, shape: tuple[int, ...], cells: tuple[int, int]) -> Floats:
    """Smooth noise with a deviation near 1, and this many cells down and across."""
    coarse = rng.standard_normal(cells, np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


class Person:
    def __init__(self, model: FaceModel, rng: Generator) -> None:
        self.model, uniform = model, rng.uniform
        weights = 0.9 * rng.standard_normal(len(model.modes_mm), np.float32)
        self.ball_mm = model.ball_mm + weights @ model.ball_modes_mm + uniform(0.1, 0.6)
        self.rest_mm = model.mean_mm + np.tensordot(weights, model.modes_mm, 1)
        self.fold = uniform(0.3, 1) if uniform() < 0.5 else 0.0
        self.rest_mm = self.rest_mm + self._folds_mm(rng)
        # The mesh's ball is too large for an eye, so a true one lies against its front.
        self.centre_mm = rng.normal([0, -0.3, 11.7 - self.ball_mm], [0.25, 0.2, 0.4])
        self.radius_mm, self.iris_mm = rng.normal([10.6, 5.9], [0.3, 0.25])
        self.droop, self.squint = rng.normal(0, 0.06), rng.normal(0.1, 0.2)
        # How far the upper and the lower lid follow a gaze up, and then a gaze down.
        self.follows = rng.normal(1, 0.12, 4) * [1.2, 1.3, 0.85, 0.9]
        self.slide = uniform(0.05, 0.4)
        self.crop_follow_mm = uniform(-1, 3.5)
        self.lever_mm = uniform(0, 1.2)  # how much shorter the eye's radius is for pitch
        self.skin_shade = 0.12 + 0.5 * uniform() ** 0.5
        self.sclera_shade = uniform(0.04, 0.22) + uniform(0.3, 0.9) * self.skin_shade
        self.iris_shade = 0.012 + 0.6 * self.sclera_shade * uniform() ** 5 * (1 - self.fold)
        self.oiliness = 0.25 * uniform() ** 2
        self.lash_mm, self.lash_lift = uniform(2.5, 7), uniform(-0.6, 0.2) - 0.4 * self.fold
        self.lash_darkness = uniform(0.3, 1)
        self.lash_seed = int(rng.integers(2**32))
        self.face_texture, self.lid_texture = self._face_texture(rng), self._lid_texture(rng)

    def posed_mm(self, gaze_in_head_deg: Floats, blink: float, rng: Generator) -> Floats:
        """The skin's vertices, with lids and corners that follow the gaze."""
        shapes_mm, is_upper = self.model.shapes_mm, self.model.is_upper
        pitch_deg, yaw_deg = gaze_in_head_deg
        upper, lower = self.follows[:2] if pitch_deg > 0 else self.follows[2:]
        follow = (lower + (upper - lower) * is_upper) * abs(pitch_deg) / 30
        droop = self.droop + rng.normal(0, 0.035)
        open_share = 1 - blink
        return (
            self.rest_mm
            + open_share * follow * shapes_mm["eyeLookUp" if pitch_deg > 0 else "eyeLookDown"]
            + self.slide * 0.45 * np.tanh(pitch_deg / 25) * self.model.lower_slide_mm
            + abs(yaw_deg) / 40 * shapes_mm["eyeLookIn" if yaw_deg > 0 else "eyeLookOut"]
            + (open_share * droop + blink) * shapes_mm["eyeBlink"]
            + (self.squint + rng.normal(0, 0.07)) * (1 - is_upper) * shapes_mm["eyeSquint"]
        )

    def _folds_mm(self, rng: Generator) -> Floats:
        """What the smooth scans lack: a hooded lid, an epicanthus, a roll under the eye, a mood."""
        model, uniform = self.model, rng.uniform
        (x, y, z), apart_mm, is_upper = model.mean_mm.T, model.from_margin_mm, model.is_upper[:, 0]
        outside = inside(apart_mm - 2, 4)
        hood = self.fold * is_upper * outside * bump(apart_mm - uniform(4, 7), 5)
        hood *= bump(x - uniform(-6, 10), 18)
        epicanthus = self.fold * uniform() * outside * bump(np.hypot(x + 13, y - 0.5), 4.5)
        roll = uniform(0, 1.2) * (1 - is_upper) * bump(apart_mm - 3.5, 2.2) * bump(x, 12)
        moved_mm = np.outer(hood, [0, uniform(0.5, 2.2), -2.5]) + np.outer(
            epicanthus, [2, 1.2, -2.5]
        )
        moved_mm[:, 2] -= roll
        # Some inner corners bare much more of the white than others, by sliding round the ball.
        bared = (rng.normal(0.11, 0.065) - 0.12 * self.fold) * bump(x + 12, 7) * bump(apart_mm, 9)
        moved_mm += np.column_stack([z, 0 * y, -x]) * bared[:, None] * [1, 0, 0.8]
        moved_mm[:, 1] += rng.normal(0, 0.04) * np.clip(x, -16, 16) * bump(apart_mm, 12)
        moved_mm[:, 0] += uniform(0, 0.1) * np.clip(x + 4, -10, 16) * bump(apart_mm, 12)
        moved_mm += rng.normal(0, 0.03) * model.lower_slide_mm
        for name, most in (("browDown", 0.7), ("browOuterUp", 0.5), ("cheekRaiser", 0.5)):
            moved_mm += most * uniform() ** 3 * model.shapes_mm[name]
        return moved_mm

    def _face_texture(self, rng: Generator) -> Floats:
        x, y, uniform = FACE_X_MM.astype(np.float32), FACE_Y_MM.astype(np.float32), rng.uniform
        shape = (y.size, x.size)
        grain = noise(rng, shape, (90, 120))
        shade = 1 + uniform(0.02, 0.09) * noise(rng, shape, (10, 13)) + uniform(0, 0.04) * grain
        brow = bump(y + uniform(14, 22) - uniform(0.003, 0.012) * (x - 6) ** 2, uniform(2.5, 5))
        brow *= inside(x + uniform(17, 25), 6) * inside(uniform(20, 30) - x, 12) * (1 + 0.2 * grain)
        shade *= 1 - uniform(0.3, 0.9) * np.minimum(1.3 * brow, 1)
        shade *= 1 - uniform(0, 0.55) * bump(x + 13, 11) * bump(y - uniform(0, 9), 10)
        # The upper lid's edge runs on past each corner as a dark fold.
        for corner_mm, side, reach_mm in (((13.5, 1.3), 1, 12), ((-11, 2.2), -1, 7)):
            past_mm = side * (x - corner_mm[0])
            line = bump(y - corner_mm[1] - uniform(0, 0.6) * past_mm, uniform(0.5, 1.6))
            line *= inside(past_mm + 1, 2) * bump(past_mm, uniform(1, reach_mm))
            shade *= 1 - uniform(0.3, 0.95) * line
        shade *= 1 - uniform(0, 0.5) * bump(x + 11, 2.2) * bump(y - 3, 1.6)  # the caruncle
        return np.dstack([shade, np.maximum(1 + 0.35 * grain, 0) * (1 - np.minimum(brow, 1))])

    def _lid_texture(self, rng: Generator) -> Floats:
        mm, deg, uniform = LID_MM.astype(np.float32), LID_DEG.astype(np.float32), rng.uniform
        shape = (mm.size, deg.size)
        upper = inside(deg - uniform(185, 215), 40) + inside(15 - deg, 30)
        lower = inside(uniform(120, 170) - deg, 50) * inside(deg, 30)
        shade = 1 - uniform(0.15, 0.6) * bump(mm, uniform(4, 12)) * (1 + uniform(-0.5, 0.5) * lower)
        shade *= 1 - uniform(0.7, 0.97) * upper * inside(uniform(2.2, 4.2) - mm, 1.2)
        shade *= 1 + uniform(-0.35, 0.4) * lower * bump(mm - 0.7, 0.7)  # the waterline
        patchy = np.clip(1 + 0.3 * noise(rng, shape, (1, 30)), 0, 1.2)
        shade *= 1 - 0.55 * uniform() ** 1.5 * lower * patchy * bump(mm - 2, uniform(0.6, 1.8))
        creases = [(270, 4, 8, 0.75 - 0.6 * self.fold), (270, 6, 11, 0.3)]
        creases += [(100, 3.5, 7, 0.35), (110, 6, 13, 0.25)]
        for middle_deg, nearest_mm, furthest_mm, darkest in creases:
            line_mm = uniform(nearest_mm, furthest_mm) + 0.5 * noise(rng, shape, (1, 8))
            depth = (
                darkest * uniform() ** 1.5 * inside(uniform(55, 90) - np.abs(deg - middle_deg), 30)
            )
            across = (mm - line_mm) / uniform(0.4, 1.1)
            shade *= 1 - depth * (bump(across, 1) - uniform(0, 0.4) * bump(across + 2, 1.5))
        shade *= 1 + uniform(0, 0.06) * noise(rng, shape, (40, 24)) * bump(mm, 11)
        wet = 3 * uniform() ** 2 * bump(mm - 0.4, 0.6) * lower * patchy**3
        return np.dstack([shade, np.minimum(shade, 1) ** 2 + wet])
