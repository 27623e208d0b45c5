"""Turn a video of someone who looks at targets into samples, labelled by those targets.

A face is followed, judged and cut as in prediction. Whether its eyes follow the targets is judged
from the irises' landmarks, so that no gaze model decides what it will be trained and tested on.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from gazeline.datasets.dataset import Request, angle_fields, screen_fields, view_fields
from gazeline.errors import GazelineError, UnusableError
from gazeline.faces.eye_state import eye_state
from gazeline.faces.mesh import IRIS_CENTRES, FaceFinder, Mesh
from gazeline.faces.pose import Face
from gazeline.faces.tracker import PersonSelector, Tracker
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.eyeball import MEAN_RADIUS_MM
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import FACE, Image, Patch, cut_patch
from gazeline.geometry.screen import Screen
from gazeline.media.recordings import Recording
from gazeline.media.targets import (
    MAX_LAG_S,
    MIN_PLACES,
    Target,
    require_same_clock,
    require_same_direction,
    settled_target,
)
from gazeline.media.video import video_frames
from gazeline.progress import say
from gazeline.storage.samples.sample import Sample

_MIN_CHECK_RATE_HZ = 5  # with fewer frames, a wrong clock would not show
_TIME_ROUNDING_S = 1e-3  # of a frame's time, in many formats
_EYES = ("left", "right")


@dataclass(frozen=True)
class TargetVideo:
    """This is a recording, with all that its labels are worked out from."""

    recording: Recording
    targets: Sequence[Target]
    screen: Screen
    camera: Camera | None  # None is guessed


@dataclass(frozen=True)
class _Sighting:
    """A sighting is the person in one frame, with their eyes open and in view."""

    time_s: float
    centre_mm: Floats  # (3,), between the eyes
    gaze_deg: Floats  # (2,), roughly, from the irises


class _Thinning:
    """This lets the first time of each period through."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._last_period = -1

    def keeps(self, time_s: float) -> bool:
        period = math.floor((time_s + _TIME_ROUNDING_S) * self._rate_hz)
        is_new = period > self._last_period
        self._last_period = period
        return is_new


def expected_samples(targets: Sequence[Target], request: Request) -> int:
    """Return about how many samples a recording of these targets gives."""
    settled_s = sum(target.end_s - target.settled_s for target in targets)
    return math.ceil(settled_s * request.rate_hz) * len(_parts(request.patch))


def read_samples(video: TargetVideo, finder: FaceFinder, request: Request) -> list[Sample]:
    """Return the samples of the frames in which the eyes had settled on a target.

    Raises:
        UnusableError: The video is damaged, or its eyes are not seen to follow the targets.
    """
    samples: list[Sample] = []
    sightings = []
    left_out: Counter[str] = Counter()
    thinning = _Thinning(request.rate_hz)
    try:
        for number, time_s, image, mesh in _followed_frames(video, finder, request):
            index = int(settled_target(video.targets, time_s))
            is_wanted = index >= 0 and thinning.keeps(time_s)
            try:
                face, gaze_deg = _read_face(video, finder, image, mesh)
            except UnusableError as reason:
                if is_wanted:
                    left_out[str(reason)] += 1
                continue
            sightings.append(_Sighting(time_s, face.head.translation_mm, gaze_deg))
            if is_wanted:
                target = video.targets[index]
                samples += _frame_samples(video, number, time_s, image, face, target, request.patch)
        _require_following(video, sightings)
    except GazelineError as error:
        raise UnusableError(str(error)) from None

    summary = f"  {video.recording.name}: {len(samples) // len(_parts(request.patch))} frames"
    if left_out:
        reasons = ", ".join(f"{count} with {reason}" for reason, count in left_out.most_common())
        summary += f"; left out {reasons}"
    say(summary)
    return samples


def _parts(patch: Patch) -> Sequence[str | None]:
    """Return the eyes that are cut from each frame, or None for the face."""
    return [None] if patch == FACE else _EYES


def _followed_frames(
    video: TargetVideo, finder: FaceFinder, request: Request
) -> Iterator[tuple[int, float, Image, Mesh | None]]:
    """Yield the number, time, unmirrored image and person's mesh of frames near the targets."""
    first_s, last_s = video.targets[0].start_s - MAX_LAG_S, video.targets[-1].end_s + MAX_LAG_S
    thinning = _Thinning(max(request.rate_hz, _MIN_CHECK_RATE_HZ))
    tracker, selector = Tracker(finder), PersonSelector()
    with closing(video_frames(video.recording.video, video.recording.name)) as frames:
        for number, frame in enumerate(frames):
            if frame.image is None or frame.time_s is None:
                raise UnusableError(f"The video is damaged at {frame.time_s} s.")
            if frame.time_s >= last_s:
                break
            if frame.time_s >= first_s and thinning.keeps(frame.time_s):
                image = frame.image
                if request.setup.mirrored:
                    image = np.ascontiguousarray(image[:, ::-1])
                track = selector.select(tracker.update(image, frame.time_s))
                yield number, frame.time_s, image, None if track is None else track.mesh


def _read_face(
    video: TargetVideo, finder: FaceFinder, image: Image, mesh: Mesh | None
) -> tuple[Face, Floats]:
    """Return the face and its rough gaze, or raise an `UnusableError` that says what was seen."""
    if mesh is None:
        raise UnusableError("no face")
    if len(mesh.eyes_inside(image)) < len(_EYES):
        raise UnusableError("an eye out of view")
    state = eye_state(image, mesh)
    if state != "open":
        raise UnusableError(f"eyes {state}")
    height_px, width_px = image.shape[:2]
    if video.camera is None:
        camera = Camera.guessed(width_px, height_px)
    else:
        camera = video.camera.for_image(width_px, height_px)
    face = Face.from_mesh(camera, mesh, finder.rigid)
    if face.is_too_small:
        raise UnusableError("too small a face")
    if face.is_turned_too_far:
        raise UnusableError("the head turned too far")
    return face, _iris_gaze_deg(face, mesh)


def _iris_gaze_deg(face: Face, mesh: Mesh) -> Floats:
    """Return the head's direction, turned by how far the irises are from their eyes' middles."""
    direction_mm = -MEAN_RADIUS_MM * face.head.rotation[:, 2]
    for eye in _EYES:
        centre_mm = face.view(eye).centre_mm
        (ray,) = face.camera.rays(mesh.points_px[IRIS_CENTRES[eye], :2])
        direction_mm += (ray * np.linalg.norm(centre_mm) - centre_mm) / len(_EYES)
    return to_angles(direction_mm)


def _frame_samples(
    video: TargetVideo,
    number: int,
    time_s: float,
    image: Image,
    face: Face,
    target: Target,
    patch: Patch,
) -> Iterator[Sample]:
    """Cut each eye, or the face, by camera normalisation. The labels stay in the camera's frame."""
    target_mm = video.screen.to_camera_mm(target.point_px)
    head_deg = head_angles_deg(face.head.rotation)
    for eye in _parts(patch):
        view = face.view(eye)
        yield Sample(
            patch=cut_patch(image, view, patch),
            person=video.recording.person,
            session=video.recording.session,
            image=str(number),
            eye=eye,
            time_s=time_s,
            **view_fields(view),
            **angle_fields(to_angles(target_mm - view.centre_mm), head_deg),
            **screen_fields(video.screen, video.screen.projection(view.centre_mm)),
        )


def _require_following(video: TargetVideo, sightings: Sequence[_Sighting]) -> None:
    """Refuse eyes that were seen at too few targets, are on another clock, or look elsewhere."""
    times_s = np.array([sighting.time_s for sighting in sightings])
    pairs_deg = defaultdict(list)  # of the seen and the true direction, for each place
    for index, sighting in zip(settled_target(video.targets, times_s), sightings, strict=True):
        if index >= 0:
            point_px = video.targets[index].point_px
            true_deg = to_angles(video.screen.to_camera_mm(point_px) - sighting.centre_mm)
            pairs_deg[point_px].append([sighting.gaze_deg, true_deg])
    if len(pairs_deg) < MIN_PLACES:
        raise UnusableError(
            f"Open eyes were seen at {len(pairs_deg)} of the targets' places, and {MIN_PLACES} are "
            "needed. `gazeline predict --overlay` shows what was found."
        )
    if not all(video.screen.is_seen_from(sighting.centre_mm) for sighting in sightings):
        raise UnusableError("The head is behind the screen. Check normalize.setup.")
    gaze_deg = np.array([sighting.gaze_deg for sighting in sightings])
    require_same_clock(times_s, gaze_deg, video.targets)
    medians_deg = [np.median(pairs, axis=0) for pairs in pairs_deg.values()]
    seen_deg, true_deg = np.stack(medians_deg, axis=1)
    # The landmarks show little of an iris's vertical movement, since the lids move with it.
    require_same_direction(
        seen_deg, true_deg, needs_yaw=True, mirrored_option="normalize.setup.mirrored: true"
    )
