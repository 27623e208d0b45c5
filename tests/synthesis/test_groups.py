"""Groups of gazes, their poses, and the processes that render them."""

import operator
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gazeline.errors import TransientError
from gazeline.synthesis import labelled
from gazeline.synthesis.poses import NaturalPoses
from gazeline.synthesis.workers import map_in_order

WIDE = {
    "head_pitch_deg": (-32, 32),
    "head_yaw_deg": (-45, 45),
    "pitch_deg": (-45, 45),
    "yaw_deg": (-60, 60),
}


def draw_poses(settings, count, rng):
    poses = NaturalPoses(settings)
    heads_deg = np.array([poses.head_deg(rng) for _ in range(count)])
    return heads_deg, np.array([poses.gaze_deg(head_deg, rng) for head_deg in heads_deg])


def test_wide_ranges_give_the_documented_poses(params, rng):
    heads_deg, gazes_deg = draw_poses(replace(params.synthesize, **WIDE), 4000, rng)
    assert_allclose(heads_deg.std(0), [12, 20], rtol=0.05)
    assert_array_equal(np.abs(heads_deg).max(0), [32, 45])
    own_deg = gazes_deg - [0.6, 0.5] * heads_deg
    assert_allclose(own_deg.mean(0), [-2, 0], atol=0.7)
    assert_allclose(own_deg.std(0), [13, 16], rtol=0.05)


def test_any_ranges_give_gazes_within_them_that_an_eye_can_reach(params, rng):
    for _ in range(100):
        ranges = {name: tuple(np.sort(rng.uniform(-60, 60, 2))) for name in WIDE}
        heads_deg, gazes_deg = draw_poses(replace(params.synthesize, **ranges), 10, rng)
        low_deg, high_deg = np.transpose([ranges["pitch_deg"], ranges["yaw_deg"]])
        assert ((low_deg <= gazes_deg) & (gazes_deg <= high_deg)).all()
        turns_deg = (gazes_deg - heads_deg).round(6)
        assert ((turns_deg >= [-38, -48]) & (turns_deg <= [28, 48])).all()


def test_a_group_is_one_person_and_half_of_them_keep_one_head_pose(params):
    eyes = list(labelled.render_eyes(replace(params.synthesize, count=180, gazes_per_person=3), 0))
    assert [eye.image for eye in eyes] == [str(number) for number in range(180)]

    def distinct_in_groups(name):
        values = [getattr(eye, name) for eye in eyes]
        return [len(set(values[first : first + 3])) for first in range(0, 180, 3)]

    assert set(distinct_in_groups("radius_px")) == {1}
    assert len({eye.radius_px for eye in eyes}) == 60
    assert set(distinct_in_groups("true_yaw_deg")) == {3}
    assert 20 <= distinct_in_groups("head_yaw_deg").count(1) <= 40


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": 10}, "count must be a multiple of gazes_per_person, which is 4"),
        ({"source": "unityeyes", "path": "imgs"}, "must be 1 for unityeyes"),
        ({"source": "mesh"}, "path must name the folder of the mesh data"),
    ],
)
def test_impossible_settings_are_refused(params, changes, message):
    with pytest.raises(ValueError, match=message):
        replace(params.synthesize, gazes_per_person=4, **changes)


def test_the_eyes_do_not_depend_on_the_number_of_processes(params, monkeypatch):
    monkeypatch.setattr(labelled, "_EYES_PER_TASK", 4)
    settings = replace(params.synthesize, count=26, gazes_per_person=2)
    alone, shared = (
        [vars(eye) | {"patch": eye.patch.tobytes()} for eye in labelled.render_eyes(settings, 0, n)]
        for n in (1, 2)
    )
    assert len(alone) == 26
    assert alone == shared


def test_one_process_is_this_one():
    assert set(map_in_order(operator.call, [os.getpid] * 3, 1)) == {os.getpid()}


def test_a_worker_that_dies_gives_a_message():
    with pytest.raises(TransientError, match="rendering process died"):
        list(map_in_order(os._exit, [1, 1], 2))


def test_the_analytic_path_needs_no_numba_and_workers_die_with_a_killed_parent():
    script = """
import sys, time
from gazeline.synthesis import demo, labelled
from gazeline.synthesis.workers import map_in_order
results = map_in_order(time.sleep, [0, 600, 600], 2)
next(results)
print("numba" in sys.modules, flush=True)
next(results)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as parent:
        has_numba = parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
        # The workers hold the same pipe, so its end comes only when they have all gone.
        try:
            parent.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            for child in children:
                child.kill()
            raise
    assert has_numba == "False\n"
    assert len(children) >= 2
