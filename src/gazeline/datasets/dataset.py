"""What is asked of a reader, and what it finds in a folder before it reads any image."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Convention, Floats
from gazeline.geometry.normalisation import Normalisation
from gazeline.geometry.patch import EYE, Patch
from gazeline.geometry.screen import Screen
from gazeline.storage.samples.sample import Role, Sample, Skipped, Source
from gazeline.storage.tables.columns import SCREEN, SCREEN_MM, TO_SCREEN

Items = Iterator[Sample | Skipped]


@dataclass(frozen=True)
class Request:
    patch: Patch = EYE
    release: str = "auto"  # of a dataset that has a normalized and an original one
    rate_hz: float = 10  # of video
    convention: Convention | None = None  # labels are converted to it where that is possible
    for_training: bool = True
    face_model: Path | None = None  # where a copy is; every copy gives the same


@dataclass(frozen=True)
class Person:
    name: str
    read: Callable[[], Items]
    files: Sequence[Path]  # all that `read` opens
    count: int  # about how many samples, for the check of free disk
    facts: object = None  # as JSON, whatever else decides their samples
    role: Role | None = None


@dataclass(frozen=True)
class Dataset:
    source: Source
    people: Sequence[Person]
    patches: Sequence[Patch]  # those that its images can give
    cohort: str  # two datasets with the same one, and a name in common, share that person
    defaults: Mapping[str, object] = field(default_factory=dict)  # params, for `gazeline init`
    # From refined predictions for the people without labels, into a folder.
    write_leaderboard: Callable[[pl.DataFrame, Path], None] | None = None
    notice: str = ""  # what the reader has to assume, said when it reads

    def without(self, names: set[str]) -> "Dataset":
        return replace(self, people=[person for person in self.people if person.name not in names])


def gaze_range(
    pitch: tuple[int, int], yaw: int, head_pitch: int, head_yaw: int
) -> dict[str, object]:
    """Params for synthetic eyes that cover a dataset's gaze and head pose, in degrees."""
    return {
        "synthesize.pitch_deg": list(pitch),
        "synthesize.yaw_deg": [-yaw, yaw],
        "synthesize.head_pitch_deg": [-head_pitch, head_pitch],
        "synthesize.head_yaw_deg": [-head_yaw, head_yaw],
    }


def angle_fields(gaze_deg: ArrayLike | None, head_deg: ArrayLike | None = None) -> dict[str, Any]:
    """None or NaN is not known."""
    fields: dict[str, Any] = {}
    for kind, angles_deg in (("true", gaze_deg), ("head", head_deg)):
        known = angles_deg is not None and np.isfinite(angles_deg).all()
        pitch_deg, yaw_deg = np.asarray(angles_deg, float).tolist() if known else (None, None)
        fields |= {f"{kind}_pitch_deg": pitch_deg, f"{kind}_yaw_deg": yaw_deg}
    return fields


def screen_fields(screen: Screen, projection: Floats) -> dict[str, Any]:
    """`projection` takes the sample's labels to the screen."""
    if not np.isfinite(projection).all():
        return {}
    sizes = zip(
        SCREEN + SCREEN_MM, np.hstack([screen.size_px, screen.size_mm]).tolist(), strict=True
    )
    return {TO_SCREEN: projection.ravel().tolist(), **dict(sizes)}


def turn_fields(view: Normalisation) -> dict[str, Any]:
    """So that a sample's directions are in the camera's frame and not the virtual one's."""
    pitch_deg, yaw_deg = view.toward_deg.tolist()
    return {"roll_deg": view.roll_deg, "toward_pitch_deg": pitch_deg, "toward_yaw_deg": yaw_deg}
