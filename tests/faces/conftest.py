from functools import partial
from types import SimpleNamespace

import pytest
from drawn_face import DrawnFaceFinder, draw_heads
from footage import scene

from gazeline.faces.landmarker import Landmarker


@pytest.fixture(scope="session")
def landmarker(face_model):
    return Landmarker()


@pytest.fixture(params=["drawn", "real"])
def faces(request):
    """A `finder`, and a function `frame` that puts its kind of face at each (x, y, height)."""
    if request.param == "drawn":
        return SimpleNamespace(finder=DrawnFaceFinder(), frame=draw_heads)
    portrait = request.getfixturevalue("portrait")
    finder = request.getfixturevalue("landmarker")
    return SimpleNamespace(finder=finder, frame=partial(scene, portrait))
