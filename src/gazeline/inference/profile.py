"""One person's calibration, as `gazeline calibrate` saves it."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from gazeline.errors import GazelineError
from gazeline.files import read_json, write_json
from gazeline.inference.reading import Eye
from gazeline.inference.rig import Record, Rig
from gazeline.progress import say
from gazeline.storage.outputs import check_outside_stage_outputs

FORMAT_VERSION = 1

_MAX_BYTES = 16 * 2**20

Pair = tuple[float, float]


class Correction(Record):
    """Of one eye's pitch and yaw, in its virtual camera."""

    gain: Pair
    offset_deg: Pair

    def applied(self, eye: Eye) -> Eye:
        gain = np.array(self.gain)
        return replace(
            eye, gaze_deg=gain * eye.gaze_deg + self.offset_deg, sigma_deg=gain * eye.sigma_deg
        )


class TargetError(Record):
    """The mean over a target's frames, uncalibrated and then calibrated on the other targets."""

    point_px: Pair
    frames: int
    error_deg: Pair
    error_px: tuple[float | None, float | None]  # None where every ray missed the screen's plane


class Profile(Record):
    format_version: int = FORMAT_VERSION
    person: str
    model: str  # the hash of its weights
    rig: Rig
    corrections: dict[str, Correction]  # for left and right, or for face
    targets: list[TargetError]

    @classmethod
    def load(cls, path: Path | str) -> Self:
        path = Path(path)
        if not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise GazelineError(f"{path} is no profile. Make one with `gazeline calibrate`.")
        try:
            content = read_json(path)
            if content["format_version"] > FORMAT_VERSION:
                raise GazelineError(f"{path} is from a newer gazeline. Upgrade to read it.")
            return cls.model_validate(content)
        except (ValueError, KeyError, TypeError):
            raise GazelineError(f"{path} is damaged, or is no profile. Calibrate again.") from None

    def save(self, path: Path | str) -> None:
        check_outside_stage_outputs(path)
        write_json(Path(path), self.model_dump(mode="json"))

    def rig_with(self, given: Rig) -> Rig:
        """What `given` leaves open is as it was in the calibration."""
        if self.rig.mirrored and given.mirrored is None:
            raise GazelineError(
                "The profile's recording was mirrored. Say whether this input is: --mirrored or "
                "--no-mirrored."
            )
        rig = self.rig.model_copy(update={name: x for name, x in given if x is not None})
        if dict(rig, mirrored=None) != dict(self.rig, mirrored=None):
            say("The profile was made with another camera or screen, so it may not fit.")
        return rig

    def corrected(self, eye: Eye) -> Eye:
        return corrected(eye, self.corrections)


def corrected(eye: Eye, corrections: dict[str, Correction]) -> Eye:
    return corrections[eye.side].applied(eye) if eye.side in corrections else eye
