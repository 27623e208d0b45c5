"""Following faces from frame to frame, by where they are. Nobody is recognised."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from gazeline.faces.landmarker import Landmarker, Window
from gazeline.faces.mesh import Mesh, distance
from gazeline.faces.search import SAME_FACE, all_faces, around, is_face, levels, new_faces
from gazeline.geometry.patch import Crop, Image

PATIENCE_S = 3.0  # for which a hidden face is waited for

_REACH, _MAX_GROWTH = 1.0, 1.6  # of a hidden face, in its own heights and as a factor
_JUMP = 0.1  # a face that moved by this `distance` was seen off centre, and is looked at again
_WINDOWS_WHEN_BUSY, _WINDOWS_WHEN_IDLE = 1, 10  # of the search for newcomers, in each frame


@dataclass
class Track:
    region: Crop
    seen_s: float
    mesh: Mesh | None  # None while it is hidden
    number: int = 0  # from 1, once it is believed


class Tracker:
    def __init__(self, landmarker: Landmarker) -> None:
        self._landmarker = landmarker
        self._tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._shape: tuple[int, ...] = ()
        self._time_s = 0.0
        self._sweep: Iterator[Window] = iter(())

    def update(self, image: Image, time_s: float) -> list[Track]:
        """The faces in the next frame, and those that were hidden lately."""
        is_first = image.shape != self._shape or time_s < self._time_s  # of another video
        self._time_s = time_s
        if is_first:
            self._shape, self._sweep, self._tracks = image.shape, _sweep(image), []
        seen: list[Crop] = []
        for track in self._tracks:
            track.mesh = self._followed(track, image, seen) if track.mesh else None
            if track.mesh:
                track.region, track.seen_s = track.mesh.region, time_s
                seen.append(track.region)
        self._tracks = [
            track
            for track in self._tracks
            if track.mesh or (track.number and time_s - track.seen_s <= PATIENCE_S)
        ]
        survivors = list(self._tracks)
        for mesh in all_faces(self._landmarker, image) if is_first else self._search(image, seen):
            self._adopt(mesh, time_s)
        # A newcomer counts from their second frame, which a mistake seldom lives to see.
        believed = self._tracks if is_first else survivors
        for track in believed:
            track.number = track.number or next(self._numbers)
        return list(believed)

    def _followed(self, track: Track, image: Image, taken: list[Crop]) -> Mesh | None:
        mesh = self._landmarker.mesh(image, track.region)
        if is_face(mesh, image) and distance(mesh.region, track.region) > _JUMP:
            mesh = self._landmarker.mesh(image, mesh.region)
        is_own = all(distance(mesh.region, other) >= SAME_FACE for other in taken)
        return mesh if is_own and is_face(mesh, image) else None

    def _search(self, image: Image, seen: list[Crop]) -> list[Mesh]:
        windows = [around(track.region) for track in self._tracks if track.mesh is None]
        windows += itertools.islice(self._sweep, _WINDOWS_WHEN_BUSY if seen else _WINDOWS_WHEN_IDLE)
        return new_faces(self._landmarker, image, windows, seen)

    def _adopt(self, mesh: Mesh, time_s: float) -> None:
        region = mesh.region
        likely = [
            track
            for track in self._tracks
            if track.mesh is None
            and distance(track.region, region) < _REACH
            and 1 / _MAX_GROWTH < region.px_per_mm / track.region.px_per_mm < _MAX_GROWTH
        ]
        if not likely:
            self._tracks.append(Track(region, time_s, mesh))
            return
        track = min(likely, key=lambda track: distance(track.region, region))
        track.region, track.seen_s, track.mesh = region, time_s, mesh


def _sweep(image: Image) -> Iterator[Window]:
    """The levels in turn, without end, so that the larger a face, the sooner it is found."""
    endless = [itertools.cycle(level) for level in levels(*image.shape[1::-1])]
    return itertools.chain.from_iterable(zip(*endless, strict=True))
