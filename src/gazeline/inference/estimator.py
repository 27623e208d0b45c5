"""`GazeEstimator` takes a frame, and returns the gaze of each face in it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.faces.eye_state import EyeState, eye_state
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.mesh import FaceFinder, Mesh
from gazeline.faces.pose import Face
from gazeline.faces.search import all_faces
from gazeline.faces.tracker import PersonSelector, Tracker
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import Image
from gazeline.geometry.screen import Screen
from gazeline.inference.correcting import with_gaze
from gazeline.inference.face_gaze import (
    Cutout,
    Eye,
    FaceGaze,
    cut_eyes,
    disagreement_deg,
    estimate_eyes,
    head_cells,
)
from gazeline.inference.overlay import draw_faces
from gazeline.inference.profile import Profile
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import OnnxModel
from gazeline.inference.smoothing import OneEuroFilter
from gazeline.inference.streaming import in_batches, work_ahead
from gazeline.machine import core_count
from gazeline.media.images import MAX_PIXELS, as_rgb
from gazeline.media.sources import SourceKind
from gazeline.media.video import Frame

_Meshes = dict[int, Mesh | None]  # by the face's number; a track whose face is hidden has None

# Two eyes that look at one thing are estimated this far apart in a few frames of a hundred.
_MAX_DISAGREEMENT_DEG = 18
# Frames differ in their work. With a few in hand, no thread waits for another's slow frame.
_FRAMES_AHEAD = 4
_FRAMES_IN_BATCH = 4  # the model reads them in four fifths of the time that it takes one by one

_SYNTHETIC_REFUSAL = """\
This model was made and tested with only synthetic eyes, and is far off on real ones.
Name no model, to use the one that ships with gazeline. Or train one:
  gazeline init ws --dataset columbia --data PATH && cd ws && gazeline run
PATH is Columbia Gaze, unpacked, from https://www.cs.columbia.edu/CAVE/databases/columbia_gaze/
To try this model anyway, add --allow-synthetic."""


class _Sighting(NamedTuple):
    """A sighting is all that is known of a face before the gaze model has read it."""

    seen: FaceGaze
    cutouts: Sequence[Cutout] = ()  # none if its gaze cannot be read


class GazeEstimator:
    """Find the faces in frames, and estimate where each one looks.

    An estimator follows faces from frame to frame, so it serves one camera or video at a time.
    Its networks run on the CPU.

    Args:
        model: A published model's folder, an exported `.onnx` file, or a URI in the current
            workspace's registry, such as `models:/gazeline@champion`. By default, or by the name
            `shipped`, it is the model that ships with gazeline. That and a file need no torch.
        rig: What is known of the camera and the screen. Results have points in pixels only if it
            has a screen. Whatever it leaves out comes from the profile, or else is guessed.
        profile: One person's calibration, as `calibrate` returns it, or the path of a saved one.
        person: A name. With it, only one person is followed, the largest face at first. By default
            it is the profile's person and, without a profile, every face is followed.
        smooth: Whether to steady a video's valid results with a One-Euro filter.
        allow_synthetic: Whether to accept the demo's model, which is far off on real eyes.
        face_model: The path of `face_landmarker.task`, or another `FaceFinder`. By default it is
            the file that `GAZELINE_FACE_MODEL` names, or else it is downloaded once.

    Raises:
        GazelineError: A file is missing or damaged, the model is the demo's, or the profile was
            made with another model.

    Example:
        Print where on the screen each face in an RGB frame looks::

            import gazeline

            rig = gazeline.Rig.of(screen_px=(1920, 1080))
            estimator = gazeline.GazeEstimator(rig=rig, smooth=True)
            for face in estimator.estimate(frame, time_s):
                print(face.person, face.valid, face.x_px, face.y_px)
    """

    def __init__(
        self,
        model: OnnxModel | Path | str | None = None,
        rig: Rig | None = None,
        *,
        profile: Profile | Path | str | None = None,
        person: str | None = None,
        smooth: bool = False,
        allow_synthetic: bool = False,
        face_model: FaceFinder | Path | str | None = None,
    ) -> None:
        self.profile = Profile.load(profile) if isinstance(profile, Path | str) else profile
        self.rig = Rig() if rig is None else rig
        self.person = person
        if self.profile:
            self.rig = self.profile.complete_rig(self.rig)
            if not person:
                self.person = self.profile.person
        self.smooth = smooth

        self.model = model if isinstance(model, OnnxModel) else OnnxModel(model)
        if self.model.is_synthetic and not allow_synthetic:
            raise GazelineError(_SYNTHETIC_REFUSAL)
        if self.profile and self.profile.model != self.model.digest:
            raise GazelineError(
                f"The profile was made with another model than {self.model.path}. Name that "
                "model, or run `gazeline calibrate` on its recording again."
            )
        if face_model is None or isinstance(face_model, Path | str):
            face_model = Landmarker(face_model)
        self.finder = face_model
        self.reset()

    @cached_property
    def screen(self) -> Screen | None:
        """Return the rig's screen. It is placed late, since a folder's targets may complete it."""
        return self.rig.screen()

    @property
    def caveat(self) -> str | None:
        """Return what a reader of the results should know was guessed, or None if nothing was."""
        return self.caveat_with(self.rig)

    def caveat_with(self, rig: Rig) -> str | None:
        """Return what `caveat` would be with another rig."""
        caveat = rig.caveat
        if self.model.is_synthetic:
            caveat = f"{caveat} The model was tested on only synthetic eyes.".strip()
        return caveat if caveat else None

    def plain(self, person: str) -> GazeEstimator:
        """Return an estimator that follows one person, with no profile, smoothing or screen."""
        rig = Rig(lens=self.rig.lens, mirrored=self.rig.mirrored)
        return GazeEstimator(
            self.model, rig, person=person, allow_synthetic=True, face_model=self.finder
        )

    def reset(self) -> None:
        """Forget every face. Call this before another video."""
        self._tracker = Tracker(self.finder)
        self._selector = PersonSelector()
        self._filters: dict[int, OneEuroFilter] = {}
        self._last_number = 1  # a frame with no face is counted as this track's

    def estimate(self, frame: NDArray[Any], time_s: float | None = None) -> list[FaceGaze]:
        """Return the gaze of each face in a frame.

        Args:
            frame: An array of shape (height, width, 3) in RGB, and not in OpenCV's BGR, or a grey
                one of shape (height, width).
            time_s: The frame's time, if it is the next of a video. Without a time, the frame is a
                picture by itself.

        Returns:
            A result for each face, with the gaze table's columns as attributes. A frame with no
            face gives one invalid result, whose `note` says so.

        Raises:
            GazelineError: The array is no image, or its size does not fit the camera's calibration.
        """
        sightings = self._sight_faces(*self._find_meshes(frame, time_s))
        eyes = estimate_eyes(self.model, _cutouts_of(sightings))
        return self._results(sightings, eyes, time_s)

    def estimate_frames(
        self, frames: Iterable[Frame], kind: SourceKind = "video"
    ) -> Generator[tuple[Frame, list[FaceGaze]]]:
        """Yield each frame with what `estimate` returns for it, or with why it has no image.

        This is quicker, since other threads find the next frames' faces meanwhile, and the model
        reads a video's frames in batches. So the frames are taken several ahead of the results, or
        just one from a camera, and the caller must not reuse their arrays.
        """

        def find(frame: Frame) -> tuple[Image, _Meshes] | None:
            return None if frame.image is None else self._find_meshes(frame.image, frame.time_s)

        # Faces are tracked from frame to frame, but each of a folder's pictures stands by itself.
        is_parallel = kind == "folder" and getattr(self.finder, "is_thread_safe", False)
        threads = core_count() if is_parallel else 1
        ahead = 1 if kind == "camera" else _FRAMES_AHEAD
        with closing(work_ahead(find, frames, ahead, threads)) as findings:
            sighted = (
                (frame, self._sight_faces(*found) if found else {}) for frame, found in findings
            )
            for batch in in_batches(sighted, _FRAMES_IN_BATCH if kind == "video" else 1):
                cutouts = [each for _, sightings in batch for each in _cutouts_of(sightings)]
                eyes = estimate_eyes(self.model, cutouts)
                for frame, sightings in batch:
                    if frame.image is None:
                        yield frame, [self.without_face(str(frame.problem))]
                    else:
                        yield frame, self._results(sightings, eyes, frame.time_s)

    def without_face(self, note: str) -> FaceGaze:
        """Return the result for a frame that shows no face, for the reason in `note`."""
        return FaceGaze(self._name(self._last_number), note=note)

    def draw(self, frame: NDArray[Any], faces: Sequence[FaceGaze]) -> Image:
        """Return an RGB copy of a frame, with the results of `estimate` drawn on it."""
        return draw_faces(self._unmirrored_rgb(frame), faces)

    def _unmirrored_rgb(self, frame: NDArray[Any]) -> Image:
        """Check a frame, and return the 8-bit RGB image to which its results refer."""
        shape: tuple[int, ...] = getattr(frame, "shape", ())
        if len(shape) < 2 or shape[2:] not in ((), (3,), (4,)) or 0 in shape:
            given = shape if shape else type(frame)
            raise GazelineError(f"A frame is an array of (height, width, 3) or grey, not {given}.")
        if shape[0] * shape[1] > MAX_PIXELS:
            raise GazelineError(f"A frame may have {MAX_PIXELS // 10**6} megapixels at most.")
        return as_rgb(frame[:, ::-1] if self.rig.mirrored else frame)

    def _find_meshes(self, frame: NDArray[Any], time_s: float | None) -> tuple[Image, _Meshes]:
        """Return a frame's image and its faces. This shares no state with the later steps."""
        image = self._unmirrored_rgb(frame)
        if time_s is None:
            found = all_faces(self.finder, image)
            return image, dict(enumerate(found[:1] if self.person else found, start=1))
        tracks = self._tracker.update(image, time_s)
        if self.person:
            selected = self._selector.select(tracks)
            tracks = [] if selected is None else [selected]
        return image, {track.number: track.mesh for track in tracks}

    def _sight_faces(self, image: Image, meshes: _Meshes) -> dict[int, _Sighting]:
        height_px, width_px = image.shape[:2]
        camera = self.rig.camera(width_px, height_px)
        return {
            number: self._sight_face(number, mesh, image, camera) for number, mesh in meshes.items()
        }

    def _sight_face(
        self, number: int, mesh: Mesh | None, image: Image, camera: Camera
    ) -> _Sighting:
        cells: dict[str, Any] = {"person": self._name(number), "track": number}
        if mesh is None:
            return _Sighting(FaceGaze(**cells, note="face hidden or out of view"))
        face = Face.from_mesh(camera, mesh, self.finder.rigid)
        cells |= head_cells(face)
        if face.is_too_small:
            return _Sighting(FaceGaze(**cells, note="face too small"))

        sides = ["face"]
        if self.model.patch.region == "eye":
            sides = face.readable_eyes(mesh.eyes_inside(image))
        state = eye_state(image, mesh)
        seen = FaceGaze(
            **cells, note=_reason_to_distrust_face(state, face), blink=state == "closed"
        )
        return _Sighting(seen, cut_eyes(image, face, sides, self.model.patch))

    def _results(
        self, sightings: dict[int, _Sighting], eyes: Iterator[Eye], time_s: float | None
    ) -> list[FaceGaze]:
        """Return a frame's results, and take from `eyes` the answers for its cutouts."""
        self._filters = {number: self._filters.get(number, OneEuroFilter()) for number in sightings}
        self._last_number = 1 if time_s is None else min(sightings, default=self._last_number)
        if not sightings:
            return [self.without_face("no face found")]
        return [
            self._result(number, seen, [next(eyes) for _ in cutouts], time_s)
            for number, (seen, cutouts) in sightings.items()
        ]

    def _result(
        self, number: int, seen: FaceGaze, eyes: Sequence[Eye], time_s: float | None
    ) -> FaceGaze:
        if not eyes:
            return seen
        seen = replace(seen, note=seen.note or self._reason_to_distrust_eyes(eyes), eyes=eyes)
        corrections = self.profile.corrections if self.profile else {}
        smooth = None
        if self.smooth and time_s is not None:
            smooth = partial(self._filters[number].smooth, time_s=time_s)
        return with_gaze(seen, corrections, smooth, self.screen)

    def _name(self, number: int) -> str:
        return self.person if self.person else f"face {number}"

    def _reason_to_distrust_eyes(self, eyes: Sequence[Eye]) -> str | None:
        if all(np.hypot(*eye.sigma_deg) > self.model.max_sigma_deg for eye in eyes):
            return "eyes unclear"
        if len(eyes) == 2 and disagreement_deg(*eyes) > _MAX_DISAGREEMENT_DEG:
            return "eyes disagree"
        return None


def _reason_to_distrust_face(state: EyeState, face: Face) -> str | None:
    if state == "closed":
        return "eyes closed"
    if face.is_turned_too_far:
        return "head turned too far"
    if state == "hidden":
        return "eyes hidden"
    return None


def _cutouts_of(sightings: dict[int, _Sighting]) -> list[Cutout]:
    return [cutout for sighting in sightings.values() for cutout in sighting.cutouts]
