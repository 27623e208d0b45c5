import itertools

import pytest
from drawn_face import DrawnFaceFinder, draw_heads

from gazeline.faces.tracker import MAX_HIDDEN_S, PersonSelector, Track, Tracker
from gazeline.geometry.patch import Crop
from gazeline.media.video import video_frames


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


@pytest.mark.parametrize(
    "changed",
    [(1280, 720, 2), (400, 225, 0.625), (640, 480, 1), (640, 480, 1.33), (400, 640, 0.9)],
    ids=["doubled", "shrunk", "taller", "cropped", "upright"],
)
def test_a_change_of_resolution_keeps_the_tracks(faces, changed):
    tracker = Tracker(faces.finder)
    for number, (width_px, height_px, scale) in enumerate([(640, 360, 1), changed, (640, 360, 1)]):
        places = [(0.25, 140), (0.75, 110)]
        heads = [(round(x * width_px), height_px // 2, scale * size) for x, size in places]
        tracks = tracker.update(faces.frame(*heads, size_px=(width_px, height_px)), number / 25)
        assert [track.number for track in tracks] == [1, 2]
        found_px = [track.mesh.region.centre_px[0] for track in tracks]
        assert found_px == pytest.approx([head[0] for head in heads], abs=10)


def test_an_ear_is_no_person(landmarker, shared):
    tracker = Tracker(landmarker)
    for frame in itertools.islice(video_frames(shared / "faces/ear-as-faces.mp4"), 0, 12, 2):
        assert [track.number for track in tracker.update(frame.image, frame.time_s)] == [1, 2, 3]


def test_an_ear_that_was_found_before_its_face_is_dropped():
    ear, face = (400, 270, 70), (300, 180, 260)
    seen = tracked_x_px([[ear], [face, ear], [face, ear], [face, ear]])
    assert seen[-1] == {1: None, 2: 300}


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
