"""Synthetic training eyes: each is another person, with landmarks and a radius."""

from collections.abc import Iterator

import numpy as np

from gazeline.progress import track
from gazeline.storage.settings import Synthesize
from gazeline.storage.store import Sample, Source
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose

SOURCE = Source(
    name="renderer",
    synthetic=True,
    credit="gazeline's eye renderer",
    licence="MIT",
    label_convention="optical axis, in the camera's frame",
)


def render_eyes(settings: Synthesize, seed: int) -> Iterator[Sample]:
    """Left eyes, with gaze and head pose drawn evenly from their ranges."""
    gaze_range_deg = np.transpose([settings.pitch_deg, settings.yaw_deg])
    head_range_deg = np.transpose([settings.head_pitch_deg, settings.head_yaw_deg])
    for number in track(range(settings.count), "rendering eyes"):
        rng = np.random.default_rng([seed, number])
        pose = Pose(
            gaze_deg=rng.uniform(*gaze_range_deg),
            head_deg=rng.uniform(*head_range_deg),
            # A few eyes are nearly shut, so that the network learns when to be unsure.
            openness=rng.uniform(0, 0.8) if rng.uniform() < 0.05 else rng.uniform(0.85, 1.1),
            offset_mm=rng.normal(0, 0.7, 2),
        )
        eye = render(Look.random(rng), pose, Light.random(rng), rng)
        yield Sample(
            patch=eye.patch,
            person="synthetic",
            image=str(number),
            eye="left",
            true_pitch_deg=pose.gaze_deg[0],
            true_yaw_deg=pose.gaze_deg[1],
            landmarks_px=eye.landmarks_px.tolist(),
            radius_px=eye.radius_px,
        )
