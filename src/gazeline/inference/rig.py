"""A rig holds what is known of the camera and the screen, and guesses the rest."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationError

from gazeline.errors import GazelineError
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen
from gazeline.media.camera_files import read_camera
from gazeline.media.screen_setup import (
    place_screen,
    require_camera_near,
    screen_size_mm,
    stated_pose,
)

type Pixels = Annotated[float, Field(ge=100, lt=10**6)]
type Point = tuple[float, float, float]


def _as_camera(value: Any) -> Camera:
    return value if isinstance(value, Camera) else Camera.from_json(value)


type StoredCamera = Annotated[Camera, PlainValidator(_as_camera), PlainSerializer(Camera.to_json)]


class Record(BaseModel):
    """A record is an immutable part of a profile's file, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rig(Record):
    """A rig describes the camera and the screen. Make one with `Rig.of`.

    Whatever is None is guessed, and `caveat` names the guesses.

    Attributes:
        lens: The camera's intrinsics.
        screen_px: The screen's width and height. Without them, there are no points on a screen.
        screen_mm: The width and height of the screen's picture.
        screen_pose: The rotation vector from the screen's frame to the camera's, and the screen's
            top left corner in the camera's frame, in millimetres.
        mirrored: Whether the frames are mirrored.

    Example:
        Describe a 24-inch monitor with a camera 15 mm above its middle:

        >>> rig = Rig.of(screen_px=(1920, 1080), screen_mm=(530, 298), camera_at_mm=(265, -15))
        >>> rig.caveat
        "Guessed: the camera's intrinsics (--camera)."
    """

    lens: StoredCamera | None = None
    screen_px: tuple[Pixels, Pixels] | None = None
    screen_mm: tuple[float, float] | None = None
    screen_pose: tuple[Point, Point] | None = None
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
        """Make a rig from what is known.

        Args:
            camera: A file of intrinsics: OpenCV's XML or YAML, or MPIIGaze's `Camera.mat`. The
                guess is a camera that sees 64° along the image's longer side.
            screen_px: The screen's width and height in pixels. Give it to get points on the screen.
            screen_mm: The width and height of the screen's picture. The guess is 15.6 inches.
            camera_at_mm: How far the camera is right of, below and, optionally, in front of the
                screen's top left corner, as the person sees it. It faces the same way as the
                screen. The guess is 10 mm above the middle of the top edge.
            screen_pose: In place of `camera_at_mm`, for a tilted screen: a file with `rvec` and
                `tvec` (mm) from the screen's frame to the camera's, such as `monitorPose.mat`.
            mirrored: Whether the frames are mirrored, as many selfie and webcam recorders save
                them. They are flipped back first.

        Returns:
            The rig, for `GazeEstimator` and `calibrate`.

        Raises:
            GazelineError: A file cannot be read, or a size or position cannot be in its unit.
        """
        pose = stated_pose(camera_at_mm, screen_pose)
        fields = {
            "lens": None if camera is None else read_camera(Path(camera)),
            "screen_px": screen_px,
            "screen_mm": screen_mm,
            "screen_pose": None if pose is None else pose.tolist(),
            "mirrored": mirrored,
        }
        rig = cls._checked(fields)
        if camera_at_mm is not None and rig.screen_px is not None:
            require_camera_near(camera_at_mm, screen_size_mm(rig.screen_px, rig.screen_mm))
        return rig

    @classmethod
    def _checked(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            raise GazelineError(f"{fault['loc'][0]}: {fault['msg']}.") from None

    def with_screen(
        self, screen_px: tuple[float, float], screen_mm: tuple[float, float] | None
    ) -> Self:
        """Return this rig with a screen of another size, and refuse a size that no screen has."""
        rig = self._checked(dict(self, screen_px=screen_px, screen_mm=screen_mm))
        rig.screen()
        return rig

    @property
    def caveat(self) -> str:
        """Return a sentence that names each guess, or an empty string if there is none."""
        guesses = []
        if self.lens is None:
            guesses.append("the camera's intrinsics (--camera)")
        if self.screen_px and self.screen_mm is None:
            guesses.append("a 15.6-inch screen (--screen-mm)")
        if self.screen_px and self.screen_pose is None:
            guesses.append("a camera above the screen's centre (--camera-at)")
        return f"Guessed: {', '.join(guesses)}." if guesses else ""

    def camera(self, width_px: int, height_px: int) -> Camera:
        """Return the camera for images of this size, or a guess if none was given."""
        if self.lens is None:
            return Camera.guessed(width_px, height_px)
        return self.lens.for_image(width_px, height_px)

    def screen(self) -> Screen | None:
        """Return the screen in the camera's frame, or None if the rig has none."""
        if self.screen_px is None:
            if self.screen_mm or self.screen_pose:
                raise GazelineError("A point on the screen needs its size in pixels: --screen WxH.")
            return None
        return place_screen(self.screen_px, self.screen_mm, self.screen_pose)
