"""What a dataset's reader is asked and what it returns, with helpers for making its samples.

A reader is a function `find(folder, request) -> Dataset`. It looks at names and labels only, so a
wrong folder is refused at once. Images are read later, when each `Person.read` is called.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gazeline.geometry.angles import Convention, Floats
from gazeline.geometry.normalisation import Normalisation
from gazeline.geometry.patch import EYE, Image, Patch, centred, cut_patch
from gazeline.geometry.screen import Screen
from gazeline.storage.samples.sample import Role, Sample, Skipped, Source
from gazeline.storage.samples.shards import MAX_SKIPPED_SHARE

type Items = Iterator[Sample | Skipped]

# The usual normalisation puts a camera with a focal length of 960 px at 600 mm. Its eye images are
# 60 px wide and its face images 224 px, which is this much of the face.
EYE_WIDTH_MM = 37.5
FACE_WIDTH_MM = 140.0


@dataclass(frozen=True)
class Setup:
    """What the params say of the screen and camera behind recordings. None is unknown.

    The comments under `normalize.setup` in params.yaml say what each field means.
    """

    screen_px: tuple[float, float] | None = None
    screen_mm: tuple[float, float] | None = None
    camera: str | None = None
    camera_at_mm: tuple[float, ...] | None = None
    screen_pose: str | None = None
    mirrored: bool = False


@dataclass(frozen=True)
class Request:
    """What a reader is asked for.

    Attributes:
        patch: The size, scale and colour of the patches to cut.
        release: "normalized", "original" or "auto", for a dataset that has both releases.
        rate_hz: How many frames to keep from each second of video.
        convention: The convention to convert labels to, where the dataset makes that possible.
        for_training: Whether samples that are only ever trained on are wanted too.
        face_model: The Face Landmarker's file. Every copy of it gives the same results.
        setup: The screen and camera, for a dataset whose files do not describe them.
    """

    patch: Patch = EYE
    release: str = "auto"
    rate_hz: float = 10
    convention: Convention | None = None
    for_training: bool = True
    face_model: Path | None = None
    setup: Setup = field(default_factory=Setup)


@dataclass(frozen=True)
class Person:
    """One person of a dataset, whose samples have not been read yet.

    Attributes:
        name: The name that their samples carry.
        read: A function that yields a `Sample` for each eye or face, or else a `Skipped`.
        files: Every file that `read` opens. The person is read again when one of them changes.
        count: About how many samples they have, for the check of free disk space.
        facts: Anything else that decides their samples, as a JSON value. This is for their rows of
            a file that all people share, so that an edit to it does not invalidate everyone.
        role: Their role in the dataset's own split, if it has one.
        part: A name, unique in the dataset, for this part of their samples. A person whose data
            grows may be listed once for each part, so that a new one costs only its own work.
        caveats: Sentences on what makes their labels uncertain, for the terminal and the report.
    """

    name: str
    read: Callable[[], Items]
    files: Sequence[Path]
    count: int
    facts: object = None
    role: Role | None = None
    part: str | None = None
    caveats: Sequence[str] = ()


@dataclass(frozen=True)
class Dataset:
    """What a reader found in a folder.

    Attributes:
        source: The dataset's name, credit and published results, which models and reports repeat.
        people: Everyone in the folder.
        patches: The kinds of patch that its images can give.
        cohort: Which group of people it shows. Two datasets of one cohort share a person if they
            share a name.
        defaults: The params that `gazeline init` sets for it, under dotted keys.
        write_leaderboard: A function that writes a table of predictions for the people without
            labels into a folder, in the format of the dataset's leaderboard.
        notice: What the reader has to assume, which is printed when the images are read.
        max_skipped_share: The share of its samples that may be unusable before a run stops.
        reader: The name of the reader's module. `find_dataset` fills it in.
    """

    source: Source
    people: Sequence[Person]
    patches: Sequence[Patch]
    cohort: str
    defaults: Mapping[str, object] = field(default_factory=dict)
    write_leaderboard: Callable[[pl.DataFrame, Path], None] | None = None
    notice: str = ""
    max_skipped_share: float = MAX_SKIPPED_SHARE
    reader: str | None = None

    @property
    def names(self) -> list[str]:
        """Return each person's name once."""
        return list(dict.fromkeys(person.name for person in self.people))

    @property
    def caveats(self) -> list[str]:
        """Return each of the people's caveats once."""
        return list(dict.fromkeys(text for person in self.people for text in person.caveats))

    def without(self, names: set[str]) -> Self:
        """Return the dataset without the people, and the parts, of these names."""
        kept = [person for person in self.people if names.isdisjoint([person.name, person.part])]
        return replace(self, people=kept)


def gaze_range(
    *, pitch_deg: tuple[int, int], yaw_deg: int, head_pitch_deg: int, head_yaw_deg: int
) -> dict[str, object]:
    """Return the params that make synthetic eyes cover a dataset's gaze and head poses.

    `pitch_deg` is the lowest and the highest pitch. The other ranges are symmetric about zero.
    """
    return {
        "synthesize.pitch_deg": list(pitch_deg),
        "synthesize.yaw_deg": [-yaw_deg, yaw_deg],
        "synthesize.head_pitch_deg": [-head_pitch_deg, head_pitch_deg],
        "synthesize.head_yaw_deg": [-head_yaw_deg, head_yaw_deg],
    }


def patch_from_crop(crop: NDArray[Any], width_mm: float, patch: Patch) -> Image:
    """Cut a patch from an image that is centred on the eye or face, and is `width_mm` wide."""
    image = np.ascontiguousarray(crop, np.uint8)
    return cut_patch(image, centred(image, image.shape[1] / width_mm), patch)


def angle_fields(gaze_deg: ArrayLike | None, head_deg: ArrayLike | None = None) -> dict[str, Any]:
    """Return a `Sample`'s fields for two (pitch, yaw) pairs. None or NaN stands for unknown."""
    fields: dict[str, Any] = {}
    for prefix, angles_deg in (("true", gaze_deg), ("head", head_deg)):
        pitch_deg = yaw_deg = None
        if angles_deg is not None and np.isfinite(angles_deg).all():
            pitch_deg, yaw_deg = np.asarray(angles_deg, float).tolist()
        fields[f"{prefix}_pitch_deg"] = pitch_deg
        fields[f"{prefix}_yaw_deg"] = yaw_deg
    return fields


def view_fields(view: Normalisation) -> dict[str, Any]:
    """Return a `Sample`'s fields for a patch that was cut from a whole frame through `view`."""
    toward_pitch_deg, toward_yaw_deg = view.toward_deg.tolist()
    return {
        "roll_deg": view.roll_deg,
        "toward_pitch_deg": toward_pitch_deg,
        "toward_yaw_deg": toward_yaw_deg,
    }


def screen_fields(screen: Screen, projection: Floats) -> dict[str, Any]:
    """Return a `Sample`'s fields for a screen, or none if the projection has a NaN.

    `projection` is the (3, 3) matrix that takes the sample's gaze vector to the screen's pixels.
    """
    if not np.isfinite(projection).all():
        return {}
    return {
        "to_screen": projection.ravel().tolist(),
        "screen_width_px": float(screen.size_px[0]),
        "screen_height_px": float(screen.size_px[1]),
        "screen_width_mm": float(screen.size_mm[0]),
        "screen_height_mm": float(screen.size_mm[1]),
    }
