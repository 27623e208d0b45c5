import itertools

import cv2
import numpy as np
import pytest
from drawn_face import DrawnFaceFinder, Head, draw_heads
from footage import scene
from sunglasses import OPAQUE, SEE_THROUGH, with_glasses, with_noise

from gazeline.datasets.readers.columbia import mesh_of_band
from gazeline.faces.eye_state import eye_state
from gazeline.faces.search import only_face
from gazeline.faces.tracker import Tracker
from gazeline.media.images import read_image
from gazeline.media.video import video_frames


@pytest.fixture(scope="module")
def face(portrait, landmarker):
    """A small picture of a real face, and its mesh."""
    image = scene(portrait, (120, 120, 160), size_px=(240, 240))
    return image, only_face(landmarker, image)


def test_drawn_eyes_are_open_closed_or_hidden_at_any_pose(rng):
    for _ in range(8):
        pose = {"gaze_deg": rng.uniform(-20, 20, 2), "turn": rng.uniform(-0.4, 0.4, 3)}
        heads = {
            "open": Head(320, 180, 200, **pose),
            "closed": Head(320, 180, 200, **pose, eyes_closed=True),
            "hidden": Head(320, 180, 200, **pose, sunglasses=True),
        }
        for state, head in heads.items():
            image = draw_heads(head)
            assert eye_state(image, only_face(DrawnFaceFinder(), image)) == state


def test_lowered_and_smiling_eyes_are_open_though_they_are_narrow(landmarker, shared):
    tracker, states, aspect_ratios = Tracker(landmarker), [], []
    for frame in video_frames(shared / "faces/looking-down.mp4"):
        man, girl = tracker.update(frame.image, frame.time_s)
        states += [eye_state(frame.image, man.mesh), eye_state(frame.image, girl.mesh)]
        aspect_ratios.append(girl.mesh.aspect_ratio("left"))
    assert max(aspect_ratios) < 0.17
    assert states == ["open"] * 30


def test_real_blinks_are_closed(landmarker, shared):
    frames = itertools.islice(video_frames(shared / "faces/party.mp4"), 115)
    states = {}
    for number, frame in enumerate(frames):
        if number in (48, 53, 80, 87, 100, 114):
            states[number] = eye_state(frame.image, only_face(landmarker, frame.image))
    assert [number for number, state in states.items() if state == "open"] == [48, 100]
    assert set(states.values()) == {"open", "closed"}


@pytest.mark.parametrize("kind", OPAQUE | SEE_THROUGH)
def test_opaque_lenses_hide_the_eyes_and_others_do_not(landmarker, face, shared, rng, kind):
    image, mesh = face
    room = next(video_frames(shared / "faces/looking-down.mp4")).image
    for _ in range(3):
        painted = with_glasses(image, mesh, (OPAQUE | SEE_THROUGH)[kind], room, rng)
        state = eye_state(painted, landmarker.mesh(painted, mesh.region))
        assert state == ("hidden" if kind in OPAQUE else "open")


@pytest.mark.parametrize("person", ["0008", "0024", "0036", "0041", "0053"])
def test_spectacles_and_dark_skin_are_open_also_when_dim_or_small(landmarker, shared, rng, person):
    band = read_image(shared / f"columbia/{person}/{person}_2m_0P_0V_5H.jpg", 3)
    small = cv2.resize(band, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA)
    for image in (band, with_noise(band / 4, rng), with_noise(small, rng)):
        assert eye_state(image, mesh_of_band(landmarker, image)) == "open"


def test_a_black_picture_shows_no_eyes(face):
    image, mesh = face
    assert eye_state(np.zeros_like(image), mesh) == "hidden"
