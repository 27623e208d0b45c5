import numpy as np
import pytest
from drawn_face import DrawnFaceFinder, draw_heads
from numpy.testing import assert_allclose

from gazeline.errors import UnusableError
from gazeline.faces.search import all_faces, only_face, window_pyramid


def test_small_and_large_faces_are_found_once_each_and_largest_first(faces):
    places = [(900, 380, 300), (420, 200, 110), (130, 600, 55)]
    meshes = all_faces(faces.finder, faces.frame(*places, size_px=(1280, 720)))
    assert_allclose([mesh.region.centre_px for mesh in meshes], np.array(places)[:, :2], atol=8)


@pytest.mark.parametrize(("x_px", "count"), [(375, 1), (480, 2)])
def test_a_small_face_on_a_head_is_part_of_it_and_one_beside_it_is_not(x_px, count):
    assert len(all_faces(DrawnFaceFinder(), draw_heads((300, 180, 260), (x_px, 280, 70)))) == count


def test_a_photograph_is_of_one_person(faces):
    mesh = only_face(faces.finder, faces.frame((100, 100, 70), (400, 180, 200)))
    assert_allclose(mesh.region.centre_px, (400, 180), atol=8)
    with pytest.raises(UnusableError, match="two faces"):
        only_face(faces.finder, faces.frame((160, 180, 190), (480, 180, 200)))


def test_a_photograph_with_no_face_is_unusable():
    with pytest.raises(UnusableError, match="no face found"):
        only_face(DrawnFaceFinder(), draw_heads())


def test_every_face_lies_whole_in_a_window_that_it_fills_enough(rng):
    for width_px, height_px in rng.integers(400, 5000, (30, 2)).tolist():
        windows = np.concatenate(window_pyramid(np.empty((height_px, width_px, 0))))
        for size_px in np.geomspace(46, min(width_px, height_px) / 2, 20):
            corner_px = rng.uniform(0, [width_px - size_px, height_px - size_px])
            inside_px = corner_px - windows[:, :2]
            holds = ((inside_px >= 0) & (inside_px + size_px <= windows[:, 2:])).all(1)
            assert (size_px / windows[holds, 2]).max() > 0.135
