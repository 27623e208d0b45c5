"""The records that a dataset's reader yields, and the description of their source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from gazeline.geometry.angles import Convention
from gazeline.geometry.patch import Image

# Under a dataset's own split, a person is trained on, is scored, or has no public labels.
type Role = Literal["train", "test", "leaderboard"]


@dataclass(frozen=True)
class Sample:
    """The patch of one eye or face, never mirrored, with its labels.

    Gaze is in the dataset's frame, and landmarks are in the patch's pixels.
    """

    patch: Image
    person: str
    image: str
    eye: str | None  # "left" or "right", or None for a face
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
    only_for: Literal["train", "test"] | None = None  # None allows both uses
    # A dataset with a screen gives the nine numbers of `Screen.projection`, and the screen's size.
    to_screen: list[float] | None = None
    screen_width_px: float | None = None
    screen_height_px: float | None = None
    screen_width_mm: float | None = None
    screen_height_mm: float | None = None
    # Synthetic eyes give the eyeball's (10, 2) landmarks and its radius.
    landmarks_px: list[list[float]] | None = None
    radius_px: float | None = None


@dataclass(frozen=True)
class Skipped:
    """A file of a dataset that could not be used."""

    file: str
    reason: str
    samples: int = 1  # how many it should have given


@dataclass(frozen=True)
class Published:
    """A paper's error on a dataset. `step` and `both_eyes` choose ours to compare it with."""

    method: str
    error_deg: float
    step: str = "initial"
    both_eyes: bool = False


@dataclass(frozen=True)
class Source:
    """The dataset that a store's samples come from, as model cards and reports describe it."""

    name: str
    synthetic: bool
    credit: str
    licence: str
    label_convention: Convention = "unscaled"
    cameras_apart: bool = False  # its sessions are cameras, whose histories the paper never pools
    before_camera: bool = False  # its patches are not yet blurred, noisy or equalised
    published: Sequence[Published] = ()
    differences: Sequence[str] = ()  # between our protocol and the published ones

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Rebuild a source from what `dataclasses.asdict` gave."""
        published = [Published(**figure) for figure in fields["published"]]
        return replace(cls(**fields), published=published)


def convention_caveat(learnt: str, source: Source) -> str | None:
    """Return a warning if a model has learnt another label convention than `source` has."""
    if learnt == source.label_convention:
        return None
    return (
        f"The model's labels are {learnt} and those of {source.name} {source.label_convention}. "
        "They cannot be converted without the eyes' distances, which adds to this error."
    )


def list_skipped(skipped: Sequence[Skipped], limit: int = 20) -> str:
    """Return an indented line with the reason for each of the first `limit` files."""
    lines = [f"  {item.file}: {item.reason}" for item in skipped[:limit]]
    if len(skipped) > limit:
        lines.append(f"  and {len(skipped) - limit} more")
    return "\n".join(lines)
