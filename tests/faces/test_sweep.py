import numpy as np
from drawn_face import DrawnFaceFinder, draw_heads
from sunglasses import with_noise

from gazeline.faces.search import all_faces, window_pyramid
from gazeline.faces.sweep import Sweep

SIZE_PX = (1280, 720)


def searched(sweep, image):
    """Return the windows that are searched in enough steps to pass each at least once."""
    levels = window_pyramid(image)
    known = all_faces(DrawnFaceFinder(), draw_heads((640, 360, 300), size_px=SIZE_PX))
    return set(sweep.next_windows(image, len(levels) * len(levels[-1]), known))


def test_still_windows_are_skipped_but_never_for_long(rng):
    image, sweep = draw_heads((640, 360, 300), size_px=SIZE_PX), Sweep()
    smallest = set(window_pyramid(image)[-1])
    rounds = [searched(sweep, with_noise(image, rng)) & smallest for _ in range(6)]
    assert rounds == [smallest, set(), set(), set(), set(), smallest]


def test_a_newcomer_of_the_smallest_size_is_searched_for_at_once(rng):
    for x_px, y_px in rng.uniform([30, 30], [450, 690], (5, 2)):
        before, sweep = draw_heads((640, 360, 300), size_px=SIZE_PX), Sweep()
        searched(sweep, before)
        after = draw_heads((640, 360, 300), (x_px, y_px, 50), size_px=SIZE_PX)
        smallest = window_pyramid(after)[-1]
        inside_px = [x_px, y_px] - np.array(smallest)[:, :2]
        holds = ((inside_px > 20) & (inside_px < smallest[0].side_px - 20)).all(axis=1)
        wanted = {window for window, held in zip(smallest, holds, strict=True) if held}
        assert wanted
        assert wanted <= searched(sweep, after)
