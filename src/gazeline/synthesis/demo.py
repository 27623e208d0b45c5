"""Render the demo dataset, whose people look at a screen for a while, and blink."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gazeline.geometry.angles import Floats, to_angles
from gazeline.progress import track
from gazeline.storage.samples.sample import Sample, Source
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose

SOURCE = Source(
    name="demo",
    synthetic=True,
    credit="synthetic people from gazeline's eye renderer",
    licence="MIT",
)

_FRAME_RATE_HZ = 2
_SCREEN_MM = np.array([530.0, 300.0])  # the camera sits on the middle of its top edge
_BLINK_SHARE = 0.04
_SACCADE_CHANCE = 0.8  # that the target changes between two frames
# A left eye's angle kappa, as (pitch, yaw): it looks further toward the nose than it points.
_MEAN_KAPPA_DEG = (1.0, 3.0)
_KAPPA_SD_DEG = 1.8  # between people


def render_people(people: int, frames: int) -> Iterator[Sample]:
    """Yield both eyes in each frame. Like a real dataset, the people depend on no seed."""
    for number in track(range(people), "rendering synthetic people"):
        # The seed's last number keeps these people apart from the synthetic training eyes.
        rng = np.random.default_rng([0, number, 1])
        yield from _record(f"synthetic-{number:02d}", frames, rng)


def _record(person: str, frames: int, rng: np.random.Generator) -> Iterator[Sample]:
    look, light = Look.random(rng), Light.random(rng)
    kappa_deg = rng.normal(_MEAN_KAPPA_DEG, _KAPPA_SD_DEG)
    times_s = np.arange(frames) / _FRAME_RATE_HZ
    seat_mm = rng.normal([0, 60, 620], [12, 12, 25])
    gazes_deg = to_angles(_targets_mm(frames, rng) - seat_mm)
    sway_deg = 6 * np.sin(times_s[:, None] / rng.uniform(2, 6, 2) + rng.uniform(0, 2 * np.pi, 2))
    heads_deg = 0.3 * gazes_deg + sway_deg

    for frame, (gaze_deg, head_deg) in enumerate(zip(gazes_deg, heads_deg, strict=True)):
        is_blink = rng.uniform() < _BLINK_SHARE
        openness = rng.uniform(0, 0.3) if is_blink else rng.uniform(0.9, 1.05)
        # A right eye is drawn as a left eye in a mirrored room, and its patch is mirrored back.
        for eye, side in (("left", 1), ("right", -1)):
            pose = Pose(
                gaze_deg=gaze_deg * [1, side] - kappa_deg,
                head_deg=head_deg * [1, side],
                openness=openness,
                offset_mm=rng.normal(0, 0.5, 2),
            )
            lamp = replace(
                light,
                direction=light.direction * [side, 1, 1],
                fill_direction=light.fill_direction * [side, 1, 1],
            )
            yield Sample(
                patch=render(look, pose, lamp, rng).patch[:, ::side],
                person=person,
                image=f"{frame:05d}",
                eye=eye,
                true_pitch_deg=gaze_deg[0],
                true_yaw_deg=gaze_deg[1],
                time_s=times_s[frame],
                head_pitch_deg=head_deg[0],
                head_yaw_deg=head_deg[1],
            )


def _targets_mm(frames: int, rng: np.random.Generator) -> Floats:
    """Draw (frames, 3) targets in the camera's frame, which favour the middle of the screen."""
    fixations_mm = (rng.beta(1.6, 1.6, (frames, 2)) - [0.5, 0]) * _SCREEN_MM
    has_moved = rng.uniform(size=frames) < _SACCADE_CHANCE
    has_moved[0] = False
    targets_mm = fixations_mm[np.cumsum(has_moved)]
    return np.column_stack([targets_mm, np.zeros(frames)])
