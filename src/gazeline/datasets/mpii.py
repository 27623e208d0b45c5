"""What MPIIGaze and MPIIFaceGaze share: their people, their laptops and their whole frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gazeline.datasets.dataset import Items, angle_fields, gaze_range, screen_fields
from gazeline.datasets.folders import child
from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.angles import Convention, Floats
from gazeline.geometry.camera import Camera, HeadPose, rotation_matrix
from gazeline.geometry.normalisation import Normalisation, head_angles_deg
from gazeline.geometry.patch import Patch, cut_patch
from gazeline.geometry.screen import Screen
from gazeline.media.camera_files import read_camera, read_screen_pose
from gazeline.media.images import read_image
from gazeline.media.matlab import matlab_array, read_matlab
from gazeline.media.paths import require_file
from gazeline.storage.samples.sample import Sample, Skipped

COHORT, LICENCE = "mpii", "CC BY-NC-SA 4.0"
LEAVE_ONE_OUT = {"split.folds": 15, "split.validation_share": 0.2} | gaze_range(
    (-26, 8), 28, 25, 30
)
HELD_OUT = "Three of the other 14 people choose the epoch, and are not trained on."

_CALIBRATION = ("Camera.mat", "monitorPose.mat", "screenSize.mat")


def calibration_files(person: Path) -> list[Path]:
    mend = "Whole frames need their calibration; unpack the dataset's Calibration folders too."
    return [require_file(child(person, "Calibration", name), mend) for name in _CALIBRATION]


@dataclass(frozen=True)
class Frame:
    image: str  # such as day01/0005.jpg
    head: HeadPose
    target_mm: Floats
    centres_mm: Sequence[tuple[str | None, Floats]]  # the eyes to cut; None is the face


@dataclass(frozen=True)
class Laptop:
    folder: Path  # one person's
    camera: Camera
    screen: Screen

    @classmethod
    def read(cls, folder: Path) -> Self:
        camera_path, pose_path, size_path = calibration_files(folder)
        (turn, corner_mm), size = read_screen_pose(pose_path), read_matlab(size_path)
        size_px, size_mm = (
            np.hstack(
                [
                    matlab_array(size, f"{side}_{unit}", (1,), size_path)
                    for side in ("width", "height")
                ]
            )
            for unit in ("pixel", "mm")
        )
        try:
            screen = Screen(
                size_px.astype(float), size_mm.astype(float), rotation_matrix(turn), corner_mm
            )
        except GazelineError as error:
            raise GazelineError(f"{size_path}: {error}") from None
        return cls(folder, read_camera(camera_path), screen)

    def samples(self, frames: Iterable[Frame], patch: Patch, convention: Convention) -> Items:
        for frame in frames:
            try:
                yield from self._cut(frame, patch, convention)
            except UnusableError as reason:
                count = len(frame.centres_mm)
                yield Skipped(f"{self.folder.name}/{frame.image}", str(reason), count)

    def _cut(self, frame: Frame, patch: Patch, convention: Convention) -> Iterator[Sample]:
        if any(centre_mm[2] <= 0 for _, centre_mm in frame.centres_mm):
            raise UnusableError("its labels put the head behind the camera")
        image = read_image(child(self.folder, *frame.image.split("/")), patch.channels)
        for eye, centre_mm in frame.centres_mm:
            view = Normalisation.of(self.camera, centre_mm, frame.head.rotation)
            gaze_deg = view.label_deg(frame.target_mm - centre_mm, convention)
            head_deg = head_angles_deg(view.rotation @ frame.head.rotation)
            projection = self.screen.projection(centre_mm) @ np.linalg.inv(
                view.to_label(convention)
            )
            yield Sample(
                patch=cut_patch(image, view, patch),
                person=self.folder.name.lower(),
                session=frame.image.split("/")[0],
                image=frame.image,
                eye=eye,
                **angle_fields(gaze_deg, head_deg),
                **screen_fields(self.screen, projection),
            )
