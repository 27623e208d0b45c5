"""What is asked of a reader, and what it finds in a folder before it reads any image."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from gazeline.geometry.normalisation import Convention
from gazeline.geometry.patch import EYE, Patch
from gazeline.storage.samples.sample import Role, Sample, Skipped, Source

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
