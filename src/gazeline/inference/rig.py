"""What is known of the camera and the screen, and guesses for the rest."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationError

from gazeline.errors import GazelineError
from gazeline.geometry.camera import Camera, rotation_matrix
from gazeline.geometry.screen import Screen
from gazeline.media.camera_files import read_camera, read_screen_pose

Pixels = Annotated[float, Field(ge=100, lt=10**6)]
Point = tuple[float, float, float]

_LAPTOP_DIAGONAL_MM = 396.0  # 15.6 inches
_BEZEL_MM = 10.0
_FACING = np.diag([-1.0, 1.0, -1.0])  # a screen that faces the same way as its camera
_MAX_PX_PER_MM, _MAX_STRETCH = 25, 1.2
_MIN_OFFSET_MM = 5


def _as_camera(value: Any) -> Camera:
    return value if isinstance(value, Camera) else Camera.from_json(value)


StoredCamera = Annotated[Camera, PlainValidator(_as_camera), PlainSerializer(Camera.to_json)]


class Record(BaseModel):
    """A part of a profile's file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rig(Record):
    """Make one with `Rig.of`. What is None is guessed."""

    lens: StoredCamera | None = None
    screen_px: tuple[Pixels, Pixels] | None = None
    screen_mm: tuple[float, float] | None = None
    screen_pose: tuple[Point, Point] | None = None  # a rotation vector, and its top left in mm
    mirrored: bool | None = None

    @classmethod
    def of(
        cls,
        *,
        camera: Path | str | None = None,
        screen_px: tuple[float, float] | None = None,
        screen_mm: tuple[float, float] | None = None,
        camera_at_mm: tuple[float, float] | Point | None = None,
        screen_pose: Path | str | None = None,
        mirrored: bool | None = None,
    ) -> Self:
        """docs/video.md explains the arguments."""
        if camera_at_mm is not None and screen_pose is not None:
            raise GazelineError("--camera-at and --screen-pose say the same thing. Give one.")
        pose = None if screen_pose is None else read_screen_pose(Path(screen_pose))
        if camera_at_mm is not None:
            x_mm, y_mm, forward_mm = (*camera_at_mm, 0)[:3]
            pose = np.array([[0, np.pi, 0], [x_mm, -y_mm, -forward_mm]])
        if pose is not None and 0 < np.abs(pose[1]).max() < _MIN_OFFSET_MM:
            raise GazelineError(
                "The screen's position is within ±5, as in metres. Give millimetres."
            )
        fields = {
            "lens": None if camera is None else read_camera(Path(camera)),
            "screen_px": screen_px,
            "screen_mm": screen_mm,
            "screen_pose": None if pose is None else pose.tolist(),
        }
        try:
            rig = cls.model_validate(fields | {"mirrored": mirrored})
        except ValidationError as error:
            fault = error.errors()[0]
            raise GazelineError(f"{fault['loc'][0]}: {fault['msg']}.") from None
        if camera_at_mm is not None and screen_px and (screen := rig.screen()):
            beyond_mm = np.abs(camera_at_mm[:2] - screen.size_mm / 2) - screen.size_mm / 2
            if beyond_mm.max() > screen.size_mm.max():
                raise GazelineError(
                    f"--camera-at puts the camera {beyond_mm.max():.0f} mm off the screen's edge. "
                    "Give millimetres and not pixels or, if it is so far, use --screen-pose."
                )
        return rig

    @property
    def caveat(self) -> str:
        guesses = ["the camera's intrinsics (--camera)"] * (self.lens is None)
        if self.screen_px:
            guesses += ["a 15.6-inch screen (--screen-mm)"] * (self.screen_mm is None)
            guesses += ["a camera above the screen's centre (--camera-at)"] * (
                self.screen_pose is None
            )
        return f"Guessed: {', '.join(guesses)}." if guesses else ""

    def camera(self, width_px: int, height_px: int) -> Camera:
        """Return the camera for images of this size, or a guess if none was given."""
        if self.lens is None:
            return Camera.guessed(width_px, height_px)
        return self.lens.for_image(width_px, height_px)

    def screen(self) -> Screen | None:
        if self.screen_px is None:
            if self.screen_mm or self.screen_pose:
                raise GazelineError("A point on the screen needs its size in pixels: --screen WxH.")
            return None
        size_px = np.array(self.screen_px)
        size_mm = np.array(self.screen_mm or size_px * _LAPTOP_DIAGONAL_MM / np.hypot(*size_px))
        if self.screen_pose is None:
            screen = Screen(size_px, size_mm, _FACING, np.array([size_mm[0] / 2, _BEZEL_MM, 0]))
        else:
            turn, corner_mm = self.screen_pose
            screen = Screen(size_px, size_mm, rotation_matrix(turn), np.array(corner_mm))
        px_per_mm = size_px / size_mm
        if px_per_mm.max() > min(_MAX_PX_PER_MM, _MAX_STRETCH * px_per_mm.min()) and self.screen_mm:
            raise GazelineError(
                "No screen of {:g}×{:g} pixels is {:g}×{:g} mm. ".format(*size_px, *size_mm)
                + "Give the width and then the height of its picture, in millimetres."
            )
        return screen
