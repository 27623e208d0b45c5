"""Pass a frame, and get each face's gaze: the Python side of `gazeline predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.mesh import Mesh
from gazeline.faces.pose import Face
from gazeline.faces.search import all_faces
from gazeline.faces.subject import Subject
from gazeline.faces.tracker import Tracker
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import Image
from gazeline.inference.overlay import draw
from gazeline.inference.profile import Profile
from gazeline.inference.reading import ray_of, read_eyes
from gazeline.inference.result import FaceGaze, face_numbers, gaze_numbers
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import OnnxModel
from gazeline.inference.smoothing import OneEuro
from gazeline.media.images import MAX_PIXELS, as_rgb
from gazeline.refinement.default_method.correction import MAX_SIGMAS

_MIN_PX_PER_MM = 0.35  # an eye is then 9 px wide
_MAX_TURN_DEG = 60
_SYNTHETIC = """This model has seen only synthetic eyes, and is far off on real ones. Train one:
  gazeline init ws --dataset columbia --data PATH && cd ws && gazeline run
PATH is Columbia Gaze, unpacked, from https://www.cs.columbia.edu/CAVE/databases/columbia_gaze/
To try this model anyway, add --allow-synthetic."""


class GazeEstimator:
    """For one camera or video at a time. docs/video.md explains the arguments."""

    def __init__(
        self,
        model: OnnxModel | Path | str,
        rig: Rig | None = None,
        *,
        profile: Profile | Path | str | None = None,
        person: str | None = None,
        smooth: bool = False,
        allow_synthetic: bool = False,
        face_model: Path | str | None = None,
    ) -> None:
        self.profile = Profile.load(profile) if isinstance(profile, Path | str) else profile
        self.rig = self.profile.rig_with(rig or Rig()) if self.profile else rig or Rig()
        self.screen, self.smooth = self.rig.screen(), smooth
        self.person = person or (self.profile.person if self.profile else None)
        self.model = OnnxModel(model) if isinstance(model, Path | str) else model
        if self.model.is_synthetic and not allow_synthetic:
            raise GazelineError(_SYNTHETIC)
        if self.profile and self.profile.model != self.model.digest:
            raise GazelineError(
                f"The profile was made with another model than {self.model.path}. "
                "Run `gazeline calibrate` on its recording again."
            )
        self._landmarker = Landmarker(face_model)
        self.reset()

    @property
    def caveat(self) -> str | None:
        """What was guessed."""
        synthetic = " The model has seen only synthetic eyes." * self.model.is_synthetic
        return (self.rig.caveat + synthetic).strip() or None

    def reset(self) -> None:
        """Forget every face, as before another video."""
        self._tracker, self._subject = Tracker(self._landmarker), Subject()
        self._filters: dict[int, OneEuro] = {}
        self._last_number = 1

    def estimate(self, frame: NDArray[Any], time_s: float | None = None) -> list[FaceGaze]:
        """`frame` is RGB or grey. With a time it is the next of a video, and without, a picture.

        A frame with no face gives one result, which says so.
        """
        image = self._true_image(frame)
        camera = self.rig.camera(*image.shape[1::-1])
        meshes = self._meshes(image, time_s)
        self._filters = {number: self._filters.get(number) or OneEuro() for number in meshes}
        results = [
            self._gaze(number, mesh, image, camera, time_s)
            if mesh
            else FaceGaze(self._name(number), number, note="face hidden or out of view")
            for number, mesh in meshes.items()
        ]
        self._last_number = 1 if time_s is None else min(meshes, default=self._last_number)
        return results or [self.without_face("no face found")]

    def without_face(self, note: str) -> FaceGaze:
        return FaceGaze(self._name(self._last_number), note=note)

    def draw(self, frame: NDArray[Any], faces: Sequence[FaceGaze]) -> Image:
        """The overlay, in RGB."""
        return draw(self._true_image(frame), faces)

    def _true_image(self, frame: NDArray[Any]) -> Image:
        """As 8-bit RGB, and not mirrored: the image to which the results refer."""
        shape: tuple[int, ...] = getattr(frame, "shape", ())
        if len(shape) < 2 or shape[2:] not in ((), (3,), (4,)) or 0 in shape:
            raise GazelineError(
                f"A frame is an array of (height, width, 3) or grey, not {shape or type(frame)}."
            )
        if shape[0] * shape[1] > MAX_PIXELS:
            raise GazelineError(f"A frame may have {MAX_PIXELS // 10**6} megapixels at most.")
        return as_rgb(frame[:, ::-1] if self.rig.mirrored else frame)

    def _meshes(self, image: Image, time_s: float | None) -> dict[int, Mesh | None]:
        if time_s is None:
            found = all_faces(self._landmarker, image)
            return dict(enumerate(found[:1] if self.person else found, 1))
        tracks = self._tracker.update(image, time_s)
        if self.person:
            tracks = list(filter(None, [self._subject.among(tracks)]))
        return {track.number: track.mesh for track in tracks}

    def _name(self, number: int) -> str:
        return self.person or f"face {number}"

    def _gaze(
        self, number: int, mesh: Mesh, image: Image, camera: Camera, time_s: float | None
    ) -> FaceGaze:
        face = Face.from_mesh(camera, mesh, self._landmarker.rigid)
        known: dict[str, Any] = face_numbers(face) | {"person": self._name(number), "track": number}
        if face.view(None).px_per_mm < _MIN_PX_PER_MM:
            return FaceGaze(**known, note="face too small")
        shown = [side for side in ("left", "right") if mesh.shows(side, image)]
        eyes = read_eyes(
            self.model, image, face, shown if self.model.patch.region == "eye" else ["face"]
        )
        usual_deg = self.model.usual_sigma_deg or np.inf
        doubts = {
            "eyes closed": mesh.is_blinking,
            "head turned too far": face.turn_deg > _MAX_TURN_DEG,
            "eyes unclear": all(np.hypot(*eye.sigma_deg) > MAX_SIGMAS * usual_deg for eye in eyes),
        }
        note = next((text for text, holds in doubts.items() if holds), None)
        raw = ray_of(eyes)
        eyes = [self.profile.corrected(eye) for eye in eyes] if self.profile else eyes
        ray = ray_of(eyes)
        if self.smooth and time_s is not None and not note:
            ray = self._filters[number].smooth(ray, time_s)
        known |= gaze_numbers(ray, raw, eyes, self.screen)
        if self.screen and not self.screen.is_seen_from(ray.origin_mm):
            note = note or "head behind the screen"
        if self.screen and known["x_px"] is None:
            note = note or "gaze misses the screen's plane"
        return FaceGaze(**known, valid=not note, note=note, blink=mesh.is_blinking, eyes=eyes)
