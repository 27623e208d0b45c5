"""Prepare the scans for drawing: centre them on the eye, and find the lids and the lash line."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.synthesis.mesh.facekit import EyeRegion, Indices, Part
from gazeline.synthesis.shading import bump, inside

# Angles round the eye are taken about the middle of its opening, stretched to be nearly round.
OPENING_Y_MM = 2
OPENING_STRETCH = 1.6

_CORNEA_DEPTH_MM = 6  # this much of the ball's front bulges out of its sphere
_LASH_LINE_MM = 1.6  # from the lid's margin


@dataclass(frozen=True)
class FaceModel:
    """The mean skin of V vertices, how it varies and moves, and where each vertex lies on it."""

    mean_mm: Floats  # (V, 3)
    modes_mm: Floats  # (modes, V, 3), each of which leaves the ball's centre at the origin
    ball_mm: float  # the mean radius of the ball that the lids lie on
    ball_modes_mm: Floats  # (modes,) how each mode changes that radius
    expressions_mm: dict[str, Floats]
    triangles: Indices
    corners: Indices  # the inner and the outer one
    from_margin_mm: Floats  # (V,) the distance to the lids' margin, and 0 inside the socket
    upper_share: Floats  # (V, 1) from 0 on the lower lid and cheek to 1 on the upper lid and brow
    lower_slide_mm: Floats  # (V, 3) the lower lid's slide up the ball, for each radian
    lash_line: Floats  # (points, V) weights that give the lashes' roots, in order round the eye
    lash_line_deg: Floats  # (points,) the angle of each round the eye

    @classmethod
    def from_region(cls, region: EyeRegion) -> Self:
        """Measure the region that `facekit.read_region` cut."""
        centre_mm, ball_mm, centre_modes_mm, ball_modes_mm = _fit_ball(region.ball)
        mean_mm = region.skin.mean_mm - centre_mm
        x, y, z = mean_mm.T

        # The lids' margin is where the skin enters the ball.
        above_ball_mm = np.linalg.norm(mean_mm, axis=1) - ball_mm
        margin_mm = _contour(mean_mm, region.triangles, above_ball_mm) @ mean_mm
        apart_mm = np.linalg.norm(mean_mm[:, None] - margin_mm, axis=2)
        from_margin_mm = np.where(above_ball_mm > 0, apart_mm.min(axis=1), 0)
        lash_line = _contour(mean_mm, region.triangles, from_margin_mm - _LASH_LINE_MM)

        # The line between the corners parts the lids. The lower one slides least at the corners.
        upper_share = inside(2.4 - 0.07 * x - y, 3)[:, None]
        slide_share = bump(from_margin_mm, 7) * np.maximum(1 - ((x - 1) / 14) ** 2, 0)
        turn_about_x_mm = np.column_stack([np.zeros_like(x), z, -y])
        return cls(
            mean_mm=mean_mm,
            modes_mm=np.ascontiguousarray(region.skin.modes_mm - centre_modes_mm[:, None]),
            ball_mm=ball_mm,
            ball_modes_mm=ball_modes_mm,
            expressions_mm=region.expressions_mm,
            triangles=region.triangles,
            corners=region.corners,
            from_margin_mm=from_margin_mm,
            upper_share=upper_share,
            lower_slide_mm=turn_about_x_mm * slide_share[:, None] * (1 - upper_share),
            lash_line=lash_line,
            lash_line_deg=_around_eye_deg(lash_line @ mean_mm),
        )

    def identity_mm(self, weights: Floats) -> tuple[Floats, float]:
        """Return the skin's vertices and the ball's radius, for these weights of the modes."""
        skin_mm = self.mean_mm + np.tensordot(weights, self.modes_mm, 1)
        return skin_mm, float(self.ball_mm + weights @ self.ball_modes_mm)


def _fit_ball(ball: Part) -> tuple[Floats, float, Floats, Floats]:
    """Return the mean ball's centre and radius, and how each mode changes them."""
    depth_mm = ball.mean_mm[:, 2]
    is_sclera = depth_mm > depth_mm.min() + _CORNEA_DEPTH_MM
    centre_mm, radius_mm = _fit_sphere(ball.mean_mm[is_sclera])
    spheres = [_fit_sphere((ball.mean_mm + mode_mm)[is_sclera]) for mode_mm in ball.modes_mm]
    centres_mm, radii_mm = (np.array(values) for values in zip(*spheres, strict=True))
    return centre_mm, radius_mm, centres_mm - centre_mm, radii_mm - radius_mm


def _fit_sphere(points_mm: Floats) -> tuple[Floats, float]:
    """Return the centre c and radius r, by least squares on 2 p·c + (r² - c·c) = p·p."""
    terms = np.column_stack([2 * points_mm, np.ones(len(points_mm))])
    solution = np.linalg.lstsq(terms, (points_mm.astype(float) ** 2).sum(axis=1))[0]
    centre_mm = solution[:3]
    return centre_mm.astype(np.float32), float(np.sqrt(solution[3] + centre_mm @ centre_mm))


def _contour(points_mm: Floats, triangles: Indices, field: Floats) -> Floats:
    """Return weights over the vertices for each place where `field` is 0, in order round the eye.

    Weights, unlike positions, still give the contour after the skin has moved.
    """
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    first, second = edges[(field[edges[:, 0]] < 0) & (field[edges[:, 1]] >= 0)].T
    share = field[first] / (field[first] - field[second])
    weights = np.zeros((len(share), len(field)), np.float32)
    rows = np.arange(len(share))
    weights[rows, first] = 1 - share
    weights[rows, second] = share
    return weights[np.argsort(_around_eye_deg(weights @ points_mm))]


def _around_eye_deg(points_mm: Floats) -> Floats:
    """Return the angle round the eye: 0° is outward, 90° down and 270° up."""
    down_mm = OPENING_STRETCH * (points_mm[:, 1] - OPENING_Y_MM)
    return np.asarray(np.degrees(np.arctan2(down_mm, points_mm[:, 0])) % 360)
