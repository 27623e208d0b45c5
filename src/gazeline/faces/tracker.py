"""This module follows faces from frame to frame by their position. It recognises nobody."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gazeline.faces.mesh import FaceFinder, Mesh, centre_distance
from gazeline.faces.search import (
    all_faces,
    is_face,
    is_part_of_head,
    is_taken,
    new_faces,
    window_around,
)
from gazeline.faces.sweep import Sweep
from gazeline.geometry.patch import Crop, Image

MAX_HIDDEN_S = 3.0  # a track whose face is hidden for longer ends

# A face resumes a hidden track if it is within this many face heights, and of a similar size.
_MAX_RESUME_DISTANCE = 1.0
_MAX_RESUME_SIZE_RATIO = 1.6

# A face that moved further than this, in face heights, was off centre in the landmark network's
# input, and gets a second pass.
_SECOND_PASS_DISTANCE = 0.1

# The search for new faces is spread over frames. It looks at this many windows in each, and at
# fewer while a face is followed, so that it costs that face little time.
_WINDOWS_WHEN_BUSY = 1
_WINDOWS_WHEN_IDLE = 10

# A face that is much smaller than the selected person's was belongs to someone in the background.
_MIN_PERSON_SIZE_RATIO = 0.5


@dataclass
class Track:
    """A track is one face through consecutive frames."""

    region: Crop  # where it was last seen
    last_seen_s: float
    mesh: Mesh | None  # None while it is hidden
    number: int = 0  # from 1, once the track is confirmed


class Tracker:
    """A tracker follows all the faces of one video."""

    def __init__(self, finder: FaceFinder) -> None:
        self._finder = finder
        self._tracks: list[Track] = []
        self._last_number = 0
        self._size_px: tuple[int, int] | None = None
        self._time_s = 0.0
        self._sweep = Sweep()

    def update(self, image: Image, time_s: float) -> list[Track]:
        """Take the next frame, and return the confirmed tracks, visible or recently hidden.

        The frames may change their size. One with an earlier time starts a new video.
        """
        starts_video = self._size_px is None or time_s < self._time_s
        self._time_s = time_s
        height_px, width_px = image.shape[:2]
        if (width_px, height_px) != self._size_px:
            self._resize((width_px, height_px))
        if starts_video:
            self._tracks = [Track(x.region, time_s, x) for x in all_faces(self._finder, image)]
            confirmed = list(self._tracks)
        else:
            visible = self._follow_visible(image)
            self._tracks = [track for track in self._tracks if self._is_alive(track)]
            # A new face is confirmed by its second frame, which a false detection seldom reaches.
            confirmed = list(self._tracks)
            for mesh in self._search(image, visible):
                self._resume_or_start(mesh)
        for track in confirmed:
            if not track.number:
                self._last_number += 1
                track.number = self._last_number
        return confirmed

    def _resize(self, size_px: tuple[int, int]) -> None:
        """Move each track to the same place in frames of a new width and height."""
        if self._size_px is not None:
            across, down = size_px[0] / self._size_px[0], size_px[1] / self._size_px[1]
            for track in self._tracks:
                x_px, y_px = track.region.centre_px
                # If the shape changes too, the face's new scale lies between the two axes' ratios.
                px_per_mm = track.region.px_per_mm * math.sqrt(across * down)
                track.region = Crop((x_px * across, y_px * down), px_per_mm, track.region.roll_deg)
        self._size_px = size_px
        self._sweep = Sweep()

    def _follow_visible(self, image: Image) -> list[Mesh]:
        """Look for each visible face where it last was, and return those that are found."""
        found: list[Mesh] = []
        for track in self._tracks:
            if track.mesh is None:
                continue
            mesh = self._finder.mesh(image, track.region)
            moved = centre_distance(mesh.region, track.region)
            if is_face(mesh, image) and moved > _SECOND_PASS_DISTANCE:
                mesh = self._finder.mesh(image, mesh.region)
            if is_face(mesh, image) and not is_taken(mesh.region, found):
                self._move(track, mesh)
                found.append(mesh)
            else:
                track.mesh = None
        for track in self._tracks:  # An ear may have been found before the face that it belongs to.
            if is_part_of_head(track.region, found):
                track.mesh = None
        return [track.mesh for track in self._tracks if track.mesh is not None]

    def _is_alive(self, track: Track) -> bool:
        if track.mesh is not None:
            return True
        return track.number > 0 and self._time_s - track.last_seen_s <= MAX_HIDDEN_S

    def _search(self, image: Image, visible: list[Mesh]) -> list[Mesh]:
        """Look around each hidden track, and in the next few windows of the pyramid."""
        windows = [window_around(track.region) for track in self._tracks if track.mesh is None]
        count = _WINDOWS_WHEN_BUSY if visible else _WINDOWS_WHEN_IDLE
        windows += self._sweep.next_windows(image, count, visible)
        return new_faces(self._finder, image, windows, visible)

    def _resume_or_start(self, mesh: Mesh) -> None:
        """Give a newly found face to the nearest hidden track that fits it, or to a new track."""
        fitting = [track for track in self._tracks if _may_resume(track, mesh.region)]
        if fitting:
            nearest = min(fitting, key=lambda track: centre_distance(track.region, mesh.region))
            self._move(nearest, mesh)
        else:
            self._tracks.append(Track(mesh.region, self._time_s, mesh))

    def _move(self, track: Track, mesh: Mesh) -> None:
        track.mesh = mesh
        track.region = mesh.region
        track.last_seen_s = self._time_s


class PersonSelector:
    """A selector picks, in each frame, the track of the one person whom a recording is of.

    At first that is the largest face. Nobody who is seen beside the person is ever taken for them.
    """

    def __init__(self) -> None:
        self._own: list[Track] = []  # the live tracks that were taken for them, the oldest first
        self._bystanders: set[int] = set()
        self._px_per_mm = 0.0  # the scale of their face when it was last seen

    def select(self, tracks: Sequence[Track]) -> Track | None:
        """Return the person's track, which may be hidden, or None if they have none."""
        live_numbers = {track.number for track in tracks}
        self._own = [track for track in self._own if track.number in live_numbers]
        visible = [track for track in tracks if track.mesh is not None]
        chosen = self._choose(visible)
        if chosen is None:
            return self._own[-1] if self._own else None
        self._bystanders &= live_numbers
        self._bystanders |= {track.number for track in visible if track is not chosen}
        self._own = [track for track in self._own if track.mesh is None] + [chosen]
        self._px_per_mm = chosen.region.px_per_mm
        return chosen

    def _choose(self, visible: Sequence[Track]) -> Track | None:
        # The oldest own track wins, in case a stranger was taken for them while it was hidden.
        for track in self._own:
            if track.mesh is not None:
                return track
        min_px_per_mm = _MIN_PERSON_SIZE_RATIO * self._px_per_mm
        candidates = [
            track
            for track in visible
            if track.number not in self._bystanders and track.region.px_per_mm > min_px_per_mm
        ]
        return max(candidates, key=lambda track: track.region.px_per_mm, default=None)


def _may_resume(track: Track, region: Crop) -> bool:
    size_ratio = region.px_per_mm / track.region.px_per_mm
    return (
        track.mesh is None
        and centre_distance(track.region, region) < _MAX_RESUME_DISTANCE
        and 1 / _MAX_RESUME_SIZE_RATIO < size_ratio < _MAX_RESUME_SIZE_RATIO
    )
