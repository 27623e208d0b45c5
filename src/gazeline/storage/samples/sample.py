"""What a dataset's reader gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from gazeline.geometry.angles import Convention
from gazeline.geometry.patch import Image

# A fixed protocol's: who is trained on, who is scored, and who has no public labels.
Role = Literal["train", "test", "leaderboard"]


@dataclass(frozen=True)
class Sample:
    """One eye or face, never mirrored. Gaze is in the dataset's frame, landmarks in the patch's."""

    patch: Image
    person: str
    image: str
    eye: str | None  # None for a face
    true_pitch_deg: float | None
    true_yaw_deg: float | None
    session: str | None = None
    time_s: float | None = None
    head_pitch_deg: float | None = None
    head_yaw_deg: float | None = None
    # How the patch is turned from the dataset's frame; see `View`.
    roll_deg: float = 0.0
    toward_pitch_deg: float = 0.0
    toward_yaw_deg: float = 0.0
    only_for: Literal["train", "test"] | None = None
    # With a screen: the nine numbers of `Screen.projection`, and its size.
    to_screen: list[float] | None = None
    screen_width_px: float | None = None
    screen_height_px: float | None = None
    screen_width_mm: float | None = None
    screen_height_mm: float | None = None
    landmarks_px: list[list[float]] | None = None
    radius_px: float | None = None


@dataclass(frozen=True)
class Skipped:
    """A source image that gave no samples."""

    file: str
    reason: str
    samples: int = 1


@dataclass(frozen=True)
class Published:
    """A paper's figure, and the one of ours that may stand beside it."""

    method: str
    error_deg: float
    step: str = "initial"
    both_eyes: bool = False


@dataclass(frozen=True)
class Source:
    """What a store's samples are. Models and reports repeat it."""

    name: str
    synthetic: bool
    credit: str
    licence: str
    label_convention: Convention = "unscaled"
    cameras_apart: bool = False  # its sessions are cameras, whose histories the paper never pools
    published: Sequence[Published] = ()
    differences: Sequence[str] = ()  # between our protocol and the published ones

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        published = [Published(**figure) for figure in fields["published"]]
        return replace(cls(**fields), published=published)


def convention_caveat(learnt: str, source: Source) -> str | None:
    if learnt == source.label_convention:
        return None
    return (
        f"The model's labels are {learnt} and those of {source.name} {source.label_convention}. "
        "They cannot be converted without the eyes' distances, which adds to this error."
    )


def list_skipped(skipped: Sequence[Skipped], most: int = 20) -> str:
    lines = [f"  {item.file}: {item.reason}" for item in skipped[:most]]
    if len(skipped) > most:
        lines.append(f"  and {len(skipped) - most} more")
    return "\n".join(lines)
