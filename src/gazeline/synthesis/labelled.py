"""Render the synthetic training eyes, person by person, with their landmarks and radius."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats
from gazeline.progress import track
from gazeline.storage.config.settings import Synthesize
from gazeline.storage.samples.sample import Sample, Source
from gazeline.synthesis.mesh.face import FaceModel
from gazeline.synthesis.mesh.facekit import read_region
from gazeline.synthesis.poses import NaturalPoses
from gazeline.synthesis.renderer import RenderedEye, render
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.synthesis.workers import map_in_order

SOURCE = Source(
    name="renderer",
    synthetic=True,
    credit="gazeline's eye renderer",
    licence="MIT",
)

_MAX_TURN_DEG = 50  # of the eye in its socket
_BLINK_SHARE = 0.05  # a few eyes are partly or wholly shut, so the network learns when to be unsure
_ONE_SITTING_SHARE = 0.5  # of the people keep one head pose and light for all their gazes
_EYES_PER_TASK = 100

# An eye, with its gaze and its head pose in degrees.
PosedEye = tuple[RenderedEye, Floats, Floats]


class Renderer[PersonT, LightT](Protocol):
    """A way to draw eyes, which has its own description of a person and of the light."""

    def random_person(self, rng: Generator) -> PersonT: ...

    def random_light(self, rng: Generator) -> LightT: ...

    def render(
        self, person: PersonT, light: LightT, gaze_deg: Floats, head_deg: Floats, rng: Generator
    ) -> RenderedEye: ...


class AnalyticRenderer:
    """The renderer that needs no mesh. Its light includes the camera's flaws."""

    random_person = staticmethod(Look.random)
    random_light = staticmethod(Light.random)

    def render(
        self, person: Look, light: Light, gaze_deg: Floats, head_deg: Floats, rng: Generator
    ) -> RenderedEye:
        """Render the person's left eye."""
        return render(person, _random_pose(gaze_deg, head_deg, rng), light, rng)


def render_eyes(settings: Synthesize, seed: int, processes: int = 1) -> Iterator[Sample]:
    """Yield left eyes, of which each `settings.gazes_per_person` in a row are one person's.

    Each person has their own random numbers, so the eyes are the same on any number of processes.
    """
    people = range(settings.count // settings.gazes_per_person)
    people_per_task = max(_EYES_PER_TASK // settings.gazes_per_person, 1)
    tasks = [people[first : first + people_per_task] for first in people[::people_per_task]]
    render_people = partial(_render_people, _open_renderer(settings), settings, seed)
    results = map_in_order(render_people, tasks, processes)
    for samples in track(results, "rendering eyes", len(tasks)):
        yield from samples


def _open_renderer(settings: Synthesize) -> Renderer[Any, Any]:
    if settings.source != "mesh":
        return AnalyticRenderer()
    model = FaceModel.from_region(read_region(Path(settings.path)))
    # This imports numba, which is an optional dependency.
    from gazeline.synthesis.mesh.renderer import MeshRenderer  # noqa: PLC0415

    return MeshRenderer(model)


def _render_people(
    renderer: Renderer[Any, Any], settings: Synthesize, seed: int, people: range
) -> list[Sample]:
    samples = []
    for person in people:
        rng = np.random.default_rng([seed, person])
        if settings.source == "renderer" and settings.gazes_per_person == 1:
            eyes = [_render_uniform(settings, rng)]
        else:
            eyes = _render_group(renderer, settings, rng)
        for row, eye in enumerate(eyes, start=person * settings.gazes_per_person):
            samples.append(_to_sample(eye, str(row)))
    return samples


def _render_group[PersonT, LightT](
    renderer: Renderer[PersonT, LightT], settings: Synthesize, rng: Generator
) -> list[PosedEye]:
    """Render one person's gazes, in natural poses."""
    poses = NaturalPoses(settings)
    person = renderer.random_person(rng)
    is_one_sitting = rng.uniform() < _ONE_SITTING_SHARE
    eyes: list[PosedEye] = []
    for _ in range(settings.gazes_per_person):
        if not eyes or not is_one_sitting:
            light, head_deg = renderer.random_light(rng), poses.head_deg(rng)
        gaze_deg = poses.gaze_deg(head_deg, rng)
        eyes.append((renderer.render(person, light, gaze_deg, head_deg, rng), gaze_deg, head_deg))
    return eyes


def _render_uniform(settings: Synthesize, rng: Generator) -> PosedEye:
    """Render one analytic eye, whose gaze and head pose are uniform in the settings' ranges."""
    gaze_deg = np.array([rng.uniform(*settings.pitch_deg), rng.uniform(*settings.yaw_deg)])
    head_deg = np.array(
        [rng.uniform(*settings.head_pitch_deg), rng.uniform(*settings.head_yaw_deg)]
    )
    head_deg = head_deg.clip(gaze_deg - _MAX_TURN_DEG, gaze_deg + _MAX_TURN_DEG)
    pose = _random_pose(gaze_deg, head_deg, rng)
    return render(Look.random(rng), pose, Light.random(rng), rng), gaze_deg, head_deg


def _random_pose(gaze_deg: Floats, head_deg: Floats, rng: Generator) -> Pose:
    is_blink = rng.uniform() < _BLINK_SHARE
    openness = rng.uniform(0, 0.8) if is_blink else rng.uniform(0.85, 1.1)
    return Pose(gaze_deg, head_deg, openness, offset_mm=rng.normal(0, 0.7, 2))


def _to_sample(posed: PosedEye, image: str) -> Sample:
    eye, gaze_deg, head_deg = posed
    return Sample(
        patch=eye.patch,
        person="synthetic",
        image=image,
        eye="left",
        true_pitch_deg=gaze_deg[0],
        true_yaw_deg=gaze_deg[1],
        head_pitch_deg=head_deg[0],
        head_yaw_deg=head_deg[1],
        landmarks_px=eye.landmarks_px.tolist(),
        radius_px=eye.radius_px,
    )
