"""A profile is one person's calibration, as `calibrate` makes it and a JSON file holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from gazeline.errors import GazelineError
from gazeline.files import read_json, write_json
from gazeline.inference.face_gaze import Eye
from gazeline.inference.rig import Record, Rig
from gazeline.progress import say
from gazeline.storage.outputs import check_outside_stage_outputs

FORMAT_VERSION = 1

_MAX_BYTES = 16 * 2**20

type Pair = tuple[float, float]


class Correction(Record):
    """A correction maps one eye's (pitch, yaw), in its virtual camera, to gain × it + offset."""

    gain: Pair
    offset_deg: Pair

    def apply(self, eye: Eye) -> Eye:
        """Return the eye with its gaze corrected, and its sigma scaled alike."""
        gain = np.array(self.gain)
        return replace(
            eye, gaze_deg=gain * eye.gaze_deg + self.offset_deg, sigma_deg=gain * eye.sigma_deg
        )


class TargetError(Record):
    """This is the mean error over the frames at one point of the screen.

    Each pair holds the error without calibration, and then with a fit to the other points alone.
    """

    point_px: Pair
    frames: int
    error_deg: Pair
    error_px: tuple[float | None, float | None]  # None where every ray missed the screen's plane


class Profile(Record):
    """A profile holds the corrections of one person, for one model and one rig."""

    format_version: int = FORMAT_VERSION
    person: str
    model: str  # the hash of its weights
    rig: Rig
    corrections: dict[str, Correction]  # for left and right, or for face
    targets: list[TargetError]

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a profile that `save` wrote."""
        path = Path(path)
        if not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise GazelineError(f"{path} is no profile. Make one with `gazeline calibrate`.")
        try:
            content = read_json(path)
            if content["format_version"] > FORMAT_VERSION:
                raise GazelineError(f"{path} is from a newer gazeline. Upgrade to read it.")
            return cls.model_validate(content)
        except ValueError, KeyError, TypeError:
            raise GazelineError(f"{path} is damaged, or is no profile. Calibrate again.") from None

    def save(self, path: Path | str) -> None:
        """Write the profile as JSON. It holds no image."""
        check_outside_stage_outputs(path)
        write_json(Path(path), self.model_dump(mode="json"))

    def complete_rig(self, given: Rig) -> Rig:
        """Return `given`, with whatever it leaves out as it was in the calibration."""
        # Mirroring depends on the recorder and not on the rig, so it is never taken for granted.
        if self.rig.mirrored and given.mirrored is None:
            raise GazelineError(
                "The profile's recording was mirrored. Say whether this input is: --mirrored or "
                "--no-mirrored."
            )
        stated = {name: value for name, value in given if value is not None}
        rig = self.rig.model_copy(update=stated)
        if dict(rig, mirrored=None) != dict(self.rig, mirrored=None):
            say("The profile was made with another camera or screen, so it may not fit.")
        return rig


def correct_eyes(eyes: Sequence[Eye], corrections: Mapping[str, Correction]) -> list[Eye]:
    """Apply to each eye the correction for its side. An eye that has none stays as it is."""
    return [corrections[eye.side].apply(eye) if eye.side in corrections else eye for eye in eyes]
