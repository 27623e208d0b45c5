"""Read a folder of videos in which people look at targets on a screen, as `record` makes them.

docs/datasets.md describes the layout and the params. `datasets.target_frames` reads each video.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gazeline.datasets.dataset import Dataset, Items, Person, Request, Setup, gaze_range
from gazeline.datasets.folders import matches
from gazeline.datasets.target_frames import TargetVideo, expected_samples, read_samples
from gazeline.errors import GazelineError, UnusableError
from gazeline.faces.landmarker import Landmarker
from gazeline.geometry.angles import Floats
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import PATCHES
from gazeline.geometry.screen import Screen
from gazeline.media.camera_files import read_camera
from gazeline.media.paths import printable, require_file, require_folder
from gazeline.media.recordings import Recording, find_recordings
from gazeline.media.screen_setup import place_screen, require_camera_near, stated_pose
from gazeline.media.targets import TargetTable, read_targets
from gazeline.storage.samples.sample import Skipped, Source

SOURCE = Source(
    name="recordings",
    synthetic=False,
    credit="the user's own recordings",
    licence="that of the user's data",
)
DEFAULTS = {
    "split.folds": 3,  # a team has few people, and may yet lose one
    "model.head_pose": True,
    **gaze_range(pitch_deg=(-35, 10), yaw_deg=35, head_pitch_deg=25, head_yaw_deg=25),
}

_MAX_SKIPPED_SHARE = 0.5  # one bad recording among a few must not stop a night's training


@dataclass(frozen=True)
class _Geometry:
    """This is the set-up that the params describe, with the files that they name read."""

    setup: Setup
    camera: Camera | None
    screen_pose: Floats | None

    @classmethod
    def read(cls, folder: Path, setup: Setup) -> Self:
        camera_files = matches(folder, r"camera\.(xml|ya?ml|mat)")
        if setup.camera:
            camera_files = [_data_file(folder, setup.camera, "camera")]
        camera = read_camera(camera_files[0]) if camera_files else None
        pose_file = None
        if setup.screen_pose:
            pose_file = _data_file(folder, setup.screen_pose, "screen_pose")
        return cls(setup, camera, stated_pose(setup.camera_at_mm, pose_file))

    @property
    def facts(self) -> object:
        """Return what the files say, as a JSON value."""
        camera = None if self.camera is None else self.camera.to_json()
        return camera, None if self.screen_pose is None else self.screen_pose.tolist()

    def targets(self, path: Path) -> TargetTable:
        sizes = (self.setup.screen_px, self.setup.screen_mm)
        return read_targets(path, *sizes, size_option="the param normalize.setup.screen_px")

    def screen(self, table: TargetTable, path: Path) -> Screen:
        try:
            screen = place_screen(table.screen_px, table.screen_mm, self.screen_pose)
            if self.setup.camera_at_mm is not None:
                require_camera_near(self.setup.camera_at_mm, screen.size_mm)
        except GazelineError as error:
            raise GazelineError(f"{path}, with normalize.setup: {error}") from None
        return screen

    def caveats(self, table: TargetTable) -> Sequence[str]:
        """Return a sentence for each guess that the labels of this table's recording rest on."""
        guesses = []
        if table.screen_mm is None:
            guesses.append(
                "a screen's size is guessed to be 15.6 inches. On 24 inches, the angles would come "
                "out a third too small. Set normalize.setup.screen_mm"
            )
        if self.screen_pose is None:
            guesses.append(
                "the camera is guessed to be 10 mm above the screen's middle, and not tilted. Each "
                "centimetre that it is off adds about 1°. Set normalize.setup.camera_at_mm"
            )
        if self.camera is None:
            guesses.append(
                "the camera is guessed to see 64°. If it sees 78°, the angles come out a fifth too "
                "small. Set normalize.setup.camera"
            )
        return [f"The labels are uncertain: {guess}." for guess in guesses]


def find(folder: Path, request: Request) -> Dataset:
    """Find the recordings that have targets. A person is listed once for each of theirs."""
    require_folder(folder)
    recordings = find_recordings(folder)
    geometry = _Geometry.read(folder, request.setup)
    people = [
        _person(recording, recording.targets, folder, geometry, request)
        for recording in recordings
        if recording.targets is not None
    ]
    if not people:
        raise GazelineError(
            f"{folder} has no video with targets beside it, such as ann.mp4 with ann.targets.csv. "
            "`gazeline record` makes both."
        )
    notice = ""
    if len(people) < len(recordings):
        notice = f"Videos without targets, which are not used: {len(recordings) - len(people)}"
    return Dataset(
        SOURCE,
        people,
        list(PATCHES.values()),
        cohort=SOURCE.name,  # a team names its own people, so one name in two folders is one person
        defaults=DEFAULTS,
        notice=notice,
        max_skipped_share=_MAX_SKIPPED_SHARE,
    )


def _person(
    recording: Recording, targets: Path, folder: Path, geometry: _Geometry, request: Request
) -> Person:
    file_name = printable(recording.video.relative_to(folder).as_posix())

    def read() -> Items:
        table = geometry.targets(targets)
        video = TargetVideo(
            recording, table.targets, geometry.screen(table, targets), geometry.camera
        )
        try:
            yield from read_samples(video, Landmarker(request.face_model), request)
        except UnusableError as error:
            # The reason is kept in the store, which must not depend on where the folder lies.
            reason = printable(str(error).replace(f"{folder}{os.sep}", ""))
            yield Skipped(file_name, reason, expected_samples(table.targets, request))

    count = 0
    caveats: Sequence[str] = ()
    # A fault is raised by `read`, since `init` comes here before the params can hold the screen.
    with suppress(GazelineError):
        table = geometry.targets(targets)
        count, caveats = expected_samples(table.targets, request), geometry.caveats(table)
    return Person(
        name=recording.person,
        read=read,
        files=[recording.video, targets],
        count=count,
        facts=geometry.facts,
        part=file_name,
        caveats=caveats,
    )


def _data_file(folder: Path, name: str, key: str) -> Path:
    """Return a file that a param names. It must lie where DVC would see it change."""
    path = folder / name
    advice = f"Put it in {folder}, and give its name there as normalize.setup.{key}."
    if os.pardir in Path(os.path.relpath(path, folder)).parts:
        raise GazelineError(f"{name} is outside the data folder. {advice}")
    return require_file(path, advice)
