"""MPIIGaze and MPIIFaceGaze share their people, their protocol and this code for whole frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gazeline.datasets.dataset import Items, angle_fields, gaze_range, screen_fields
from gazeline.datasets.folders import path_in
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

COHORT = "mpii"
LICENCE = "CC BY-NC-SA 4.0"
# The published protocol leaves out one of the 15 people at a time.
DEFAULTS = {
    "split.folds": 15,
    "split.validation_share": 0.2,
    **gaze_range(pitch_deg=(-26, 8), yaw_deg=28, head_pitch_deg=25, head_yaw_deg=30),
}
VALIDATION_NOTE = "Three of the other 14 people choose the epoch, and are not trained on."


def calibration_files(folder: Path) -> list[Path]:
    """Return the files for the camera, the screen's pose and its size, in a person's folder."""
    advice = "Whole frames need their calibration; unpack the dataset's Calibration folders too."
    names = ("Camera.mat", "monitorPose.mat", "screenSize.mat")
    return [require_file(path_in(folder, "Calibration", name), advice) for name in names]


@dataclass(frozen=True)
class FrameLabels:
    """The labels of one whole frame, with positions in the camera's frame.

    Attributes:
        image: The image's path in its person's folder, such as day01/0005.jpg.
        head: The head's pose.
        target_mm: The point that the person looks at.
        centres_mm: The side and centre of each eye to cut. The side None stands for the face.
    """

    image: str
    head: HeadPose
    target_mm: Floats
    centres_mm: Sequence[tuple[str | None, Floats]]


@dataclass(frozen=True)
class Laptop:
    """The camera and screen with which the images in one person's folder were recorded."""

    folder: Path
    camera: Camera
    screen: Screen

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the calibration in a person's folder."""
        camera_path, pose_path, size_path = calibration_files(folder)
        rotation_vector, corner_mm = read_screen_pose(pose_path)
        sizes = read_matlab(size_path)

        def size(unit: str) -> Floats:
            width = matlab_array(sizes, f"width_{unit}", (1,), size_path)
            height = matlab_array(sizes, f"height_{unit}", (1,), size_path)
            return np.hstack([width, height]).astype(float)

        size_px, size_mm = size("pixel"), size("mm")
        try:
            screen = Screen(size_px, size_mm, rotation_matrix(rotation_vector), corner_mm)
        except GazelineError as error:
            raise GazelineError(f"{size_path}: {error}") from None
        return cls(folder, read_camera(camera_path), screen)

    def samples(self, frames: Iterable[FrameLabels], patch: Patch, convention: Convention) -> Items:
        """Yield the eyes or faces of these frames, cut by camera normalisation."""
        for frame in frames:
            try:
                yield from self._frame_samples(frame, patch, convention)
            except UnusableError as reason:
                count = len(frame.centres_mm)
                yield Skipped(f"{self.folder.name}/{frame.image}", str(reason), count)

    def _frame_samples(
        self, frame: FrameLabels, patch: Patch, convention: Convention
    ) -> Iterator[Sample]:
        if any(centre_mm[2] <= 0 for _, centre_mm in frame.centres_mm):
            raise UnusableError("its labels put the head behind the camera")
        day, name = frame.image.split("/")
        image = read_image(path_in(self.folder, day, name), patch.channels)
        for eye, centre_mm in frame.centres_mm:
            view = Normalisation.of(self.camera, centre_mm, frame.head.rotation)
            gaze_deg = view.label_deg(frame.target_mm - centre_mm, convention)
            head_deg = head_angles_deg(view.rotation @ frame.head.rotation)
            label_to_camera = np.linalg.inv(view.to_label(convention))
            yield Sample(
                patch=cut_patch(image, view, patch),
                person=self.folder.name.lower(),
                session=day,
                image=frame.image,
                eye=eye,
                **angle_fields(gaze_deg, head_deg),
                **screen_fields(self.screen, self.screen.projection(centre_mm) @ label_to_camera),
            )
