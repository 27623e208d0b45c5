"""Draw one person on the face model: their shape, their colouring, and how their lids move."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats
from gazeline.synthesis.mesh.eyewear import Eyewear
from gazeline.synthesis.mesh.face import FaceModel
from gazeline.synthesis.mesh.textures import SkinTextures
from gazeline.synthesis.shading import bump, inside

_SPECTACLES_SHARE = 0.3
# FaceKit's gaze expressions carry no angle, and are taken to be these.
EXPRESSION_PITCH_DEG = 30
_EXPRESSION_YAW_DEG = 40


@dataclass(frozen=True)
class Shades:
    """A person's colouring, in grey."""

    skin: float
    sclera: float
    iris: float
    oiliness: float  # the skin's gloss

    @classmethod
    def random(cls, fold: float, rng: Generator) -> Self:
        """Draw a random colouring. Most irises are dark, and more so under a hooded lid."""
        uniform = rng.uniform
        skin = 0.12 + 0.5 * uniform() ** 0.5
        sclera = uniform(0.04, 0.22) + uniform(0.3, 0.9) * skin
        iris = 0.012 + 0.6 * sclera * uniform() ** 5 * (1 - fold)
        return cls(skin, sclera, iris, oiliness=0.25 * uniform() ** 2)


@dataclass(frozen=True)
class Person:
    """What stays the same in all the patches of one person."""

    model: FaceModel
    rest_mm: Floats  # (V, 3) the skin, as the eye looks ahead
    ball_mm: float  # the radius of the ball that the lids lie on
    # That ball is too large for an eye, so one of true size lies against its front.
    centre_mm: Floats
    radius_mm: float  # from that centre to the iris plane
    iris_radius_mm: float
    droop: float  # the share of a blink by which the upper lid hangs
    squint: float
    follow_up: Floats  # how far the upper and the lower lid follow a gaze up; the scans have 1
    follow_down: Floats
    lower_slide: float  # how far the lower lid also slides over the ball with the gaze
    crop_follow_mm: float  # detected corners, and so the crop, follow the lids by this per radian
    pitch_lever_mm: float  # how much shorter the eye's radius is for pitch than for yaw
    shades: Shades
    lash_mm: float  # the length of the upper lashes
    lash_lift: float
    lash_darkness: float
    lash_seed: int
    textures: SkinTextures
    eyewear: Eyewear | None

    @classmethod
    def random(cls, model: FaceModel, rng: Generator) -> Self:
        """Draw a random person."""
        uniform, normal = rng.uniform, rng.normal
        weights = 0.9 * rng.standard_normal(len(model.modes_mm), np.float32)
        scanned_mm, ball_mm = model.identity_mm(weights)
        ball_mm += uniform(0.1, 0.6)
        # Half of the people have a fold that hoods the upper lid and the inner corner.
        fold = uniform(0.3, 1) if uniform() < 0.5 else 0.0
        return cls(
            model=model,
            rest_mm=scanned_mm + _folds_mm(model, fold, rng) + _opening_mm(model, fold, rng),
            ball_mm=ball_mm,
            centre_mm=normal([0, -0.3, 11.7 - ball_mm], [0.25, 0.2, 0.4]),
            radius_mm=normal(10.6, 0.3),
            iris_radius_mm=normal(5.9, 0.25),
            droop=normal(0, 0.06),
            squint=normal(0.1, 0.2),
            follow_up=normal(1, 0.12, 2) * [1.2, 1.3],
            follow_down=normal(1, 0.12, 2) * [0.85, 0.9],
            lower_slide=0.45 * uniform(0.05, 0.4),
            crop_follow_mm=uniform(-1, 3.5),
            pitch_lever_mm=uniform(0, 1.2),
            shades=Shades.random(fold, rng),
            lash_mm=uniform(2.5, 7),
            lash_lift=uniform(-0.6, 0.2) - 0.4 * fold,
            lash_darkness=uniform(0.3, 1),
            lash_seed=int(rng.integers(2**32)),
            textures=SkinTextures.random(fold, rng),
            eyewear=Eyewear.random(rng) if uniform() < _SPECTACLES_SHARE else None,
        )

    def posed_mm(self, gaze_in_head_deg: Floats, blink: float, rng: Generator) -> Floats:
        """Return the skin, whose lids and corners follow the gaze. A `blink` of 1 shuts the eye."""
        expressions_mm, upper_share = self.model.expressions_mm, self.model.upper_share
        pitch_deg, yaw_deg = gaze_in_head_deg
        if pitch_deg > 0:
            (upper, lower), vertical_mm = self.follow_up, expressions_mm["eyeLookUp"]
        else:
            (upper, lower), vertical_mm = self.follow_down, expressions_mm["eyeLookDown"]
        sideways_mm = expressions_mm["eyeLookIn" if yaw_deg > 0 else "eyeLookOut"]
        follow = (lower + (upper - lower) * upper_share) * abs(pitch_deg) / EXPRESSION_PITCH_DEG
        droop = self.droop + rng.normal(0, 0.035)
        squint = self.squint + rng.normal(0, 0.07)
        openness = 1 - blink
        return np.asarray(
            self.rest_mm
            + openness * follow * vertical_mm
            + self.lower_slide * np.tanh(pitch_deg / 25) * self.model.lower_slide_mm
            + abs(yaw_deg) / _EXPRESSION_YAW_DEG * sideways_mm
            + (openness * droop + blink) * expressions_mm["eyeBlink"]
            + squint * (1 - upper_share) * expressions_mm["eyeSquint"]
        )


def _folds_mm(model: FaceModel, fold: float, rng: Generator) -> Floats:
    """Return the (V, 3) moves that add what the smooth scans lack."""
    uniform = rng.uniform
    x, y, _ = model.mean_mm.T
    from_margin_mm, upper_share = model.from_margin_mm, model.upper_share[:, 0]
    folded = fold * inside(from_margin_mm - 2, 4)  # the margin itself stays on the ball

    hood = folded * upper_share * bump(from_margin_mm - uniform(4, 7), 5)
    hood *= bump(x - uniform(-6, 10), 18)
    epicanthus = folded * uniform() * bump(np.hypot(x + 13, y - 0.5), 4.5)
    roll_under_eye = uniform(0, 1.2) * (1 - upper_share) * bump(from_margin_mm - 3.5, 2.2)
    roll_under_eye *= bump(x, 12)
    return np.asarray(
        np.outer(hood, [0, uniform(0.5, 2.2), -2.5])
        + np.outer(epicanthus, [2, 1.2, -2.5])
        + np.outer(roll_under_eye, [0, 0, -1])
    )


def _opening_mm(model: FaceModel, fold: float, rng: Generator) -> Floats:
    """Return the (V, 3) moves that vary the eye's opening, and the expression at rest."""
    x, _, z = model.mean_mm.T
    near_lids = bump(model.from_margin_mm, 12)

    # Some inner corners bare much more of the white than others, by sliding round the ball.
    bared = rng.normal(0.11, 0.065) - 0.12 * fold
    at_inner_corner = bump(x + 12, 7) * bump(model.from_margin_mm, 9)
    turn_about_y_mm = np.column_stack([z, np.zeros_like(x), -0.8 * x])
    moves_mm = (bared * at_inner_corner[:, None] * turn_about_y_mm).astype(float)

    slant, widening = rng.normal(0, 0.04), rng.uniform(0, 0.1)
    moves_mm[:, 1] += slant * np.clip(x, -16, 16) * near_lids
    moves_mm[:, 0] += widening * np.clip(x + 4, -10, 16) * near_lids
    moves_mm += rng.normal(0, 0.03) * model.lower_slide_mm
    for name, most in (("browDown", 0.7), ("browOuterUp", 0.5), ("cheekRaiser", 0.5)):
        moves_mm += most * rng.uniform() ** 3 * model.expressions_mm[name]
    return np.asarray(moves_mm)
