"""Render the synthetic training eyes. Each is a new person, with landmarks and a radius."""

from collections.abc import Iterator

import numpy as np

from gazeline.progress import track
from gazeline.storage.config.settings import Synthesize
from gazeline.storage.samples.sample import Sample, Source
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose

SOURCE = Source(
    name="renderer",
    synthetic=True,
    credit="gazeline's eye renderer",
    licence="MIT",
)

_MAX_TURN_DEG = 50  # of the eye in its socket
_BLINK_SHARE = 0.05  # a few eyes are partly or wholly shut, so the network learns when to be unsure


def render_eyes(settings: Synthesize, seed: int) -> Iterator[Sample]:
    """Yield left eyes, whose gaze and head pose are drawn uniformly from the settings' ranges."""
    for number in track(range(settings.count), "rendering eyes"):
        yield _render_one(settings, np.random.default_rng([seed, number]), str(number))


def _render_one(settings: Synthesize, rng: np.random.Generator, image: str) -> Sample:
    gaze_deg = np.array([rng.uniform(*settings.pitch_deg), rng.uniform(*settings.yaw_deg)])
    head_deg = np.array(
        [rng.uniform(*settings.head_pitch_deg), rng.uniform(*settings.head_yaw_deg)]
    )
    is_blink = rng.uniform() < _BLINK_SHARE
    pose = Pose(
        gaze_deg=gaze_deg,
        head_deg=head_deg.clip(gaze_deg - _MAX_TURN_DEG, gaze_deg + _MAX_TURN_DEG),
        openness=rng.uniform(0, 0.8) if is_blink else rng.uniform(0.85, 1.1),
        offset_mm=rng.normal(0, 0.7, 2),
    )
    eye = render(Look.random(rng), pose, Light.random(rng), rng)
    return Sample(
        patch=eye.patch,
        person="synthetic",
        image=image,
        eye="left",
        true_pitch_deg=pose.gaze_deg[0],
        true_yaw_deg=pose.gaze_deg[1],
        landmarks_px=eye.landmarks_px.tolist(),
        radius_px=eye.radius_px,
    )
