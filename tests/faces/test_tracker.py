import pytest
from drawn_face import DrawnFaceFinder, draw_heads

from gazeline.faces.tracker import MAX_HIDDEN_S, PersonSelector, Track, Tracker
from gazeline.geometry.patch import Crop


def tracked_x_px(frames, step_s=0.04, finder=None, draw=draw_heads):
    """Return for each frame the x of each track, to 10 px, or None while it is hidden."""
    tracker = Tracker(DrawnFaceFinder() if finder is None else finder)
    results = []
    for number, places in enumerate(frames):
        tracks = tracker.update(draw(*places), step_s * number)
        results.append(
            {x.number: round(x.region.centre_px[0], -1) if x.mesh else None for x in tracks}
        )
    return results


def test_tracks_keep_their_numbers_through_movement_and_hiding(faces):
    frames = [[(120 + 10 * number, 150, 110)] for number in range(12)]
    for number in (1, 2, 3, 4, 5, 6, 7, 10, 11):
        frames[number].append((500, 200, 140))
    seen = tracked_x_px(frames, finder=faces.finder, draw=faces.frame)
    assert [frame[1] for frame in seen] == list(range(120, 240, 10))
    assert [frame[2] for frame in seen[7:]] == [500, None, None, 500, 500]
    assert set().union(*seen) == {1, 2}


def test_a_face_elsewhere_or_long_after_is_another():
    here, there = [(150, 180, 150)], [(500, 180, 150)]
    assert tracked_x_px([here, there, there])[-1] == {1: None, 2: 500}
    assert tracked_x_px([here, [], [], here, here], 0.6 * MAX_HIDDEN_S)[2:] == [{}, {}, {2: 150}]


def test_a_face_in_one_frame_alone_starts_no_track():
    assert tracked_x_px([[], [(150, 180, 150)], [], []]) == [{}] * 4


def test_time_that_runs_back_starts_another_video():
    assert tracked_x_px([[(150, 180, 150)], []], step_s=-1) == [{1: 150}, {}]


@pytest.mark.parametrize(
    ("frames", "chosen"),
    [
        (["1=5 2=3", "1=5 2=3 3=9", "1=5 2=3 3=-"], [1, 1, 1]),  # a larger passer-by
        (["1=5 2=4", "1=- 2=4", "2=4", "2=4 3=5"], [1, 1, None, 3]),  # a bystander who stays
        (["1=5", "1=-", "1=- 2=4"], [1, 1, 2]),  # back at once, elsewhere
        (["1=5", "1=- 2=5", "1=5 2=5", "1=- 2=5"], [1, 2, 1, 1]),  # a stranger after all
        (["1=5", "", "2=2"], [1, None, None]),  # someone far behind
    ],
)
def test_one_person_is_told_from_others(frames, chosen):
    """Each frame lists its tracks as number=size, with a dash for the size of a hidden one."""
    selector, tracks = PersonSelector(), {}
    for frame, number in zip(frames, chosen, strict=True):
        sizes = dict(part.split("=") for part in frame.split())
        for key, size in sizes.items():
            track = tracks.setdefault(key, Track(None, 0, None, int(key)))
            if size == "-":
                track.mesh = None
            else:
                track.mesh, track.region = "a mesh", Crop((0, 0), int(size))
        found = selector.select([tracks[key] for key in sizes])
        assert (found.number if found else None) == number
