"""Which track is the one person that a recording is of."""

from collections.abc import Sequence

from gazeline.faces.tracker import Track

_MIN_SIZE = 0.5  # of a face that may be theirs, against theirs when it was last seen


class Subject:
    """At first the largest face. Nobody who is seen beside them is ever taken for them."""

    def __init__(self) -> None:
        self._own: list[Track] = []
        self._others: set[int] = set()
        self._px_per_mm = 0.0

    def among(self, tracks: Sequence[Track]) -> Track | None:
        numbers = {track.number for track in tracks}
        self._own = [track for track in self._own if track.number in numbers]
        visible = [track for track in tracks if track.mesh]
        # The oldest of their tracks first, in case a stranger came while it was hidden.
        chosen = next((track for track in self._own if track.mesh), None) or self._newcomer(visible)
        if chosen is None:
            return self._own[-1] if self._own else None
        self._others = (self._others & numbers) | {x.number for x in visible if x is not chosen}
        self._own = [x for x in self._own if x is not chosen and not x.mesh] + [chosen]
        self._px_per_mm = chosen.region.px_per_mm
        return chosen

    def _newcomer(self, visible: Sequence[Track]) -> Track | None:
        likely = [
            track
            for track in visible
            if track.number not in self._others
            and track.region.px_per_mm > _MIN_SIZE * self._px_per_mm
        ]
        return max(likely, key=lambda track: track.region.px_per_mm, default=None)
