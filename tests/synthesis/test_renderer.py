from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from gazeline.models.reconstruction import reconstruct_deg
from gazeline.synthesis.globe import draw_globe
from gazeline.synthesis.labelled import render_eyes
from gazeline.synthesis.lids import Lids
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.synthesis.spectacles import Spectacles


def pose(gaze_deg=(0, 0), openness=1.0):
    return Pose(np.array(gaze_deg, float), np.zeros(2), openness, np.zeros(2))


def test_labels_give_back_the_gaze_and_keep_to_the_range(params):
    settings = replace(params.synthesize, count=100, pitch_deg=(-40, 10), yaw_deg=(-5, 45))
    eyes = list(render_eyes(settings, seed=1))
    true_deg = np.array([(eye.true_pitch_deg, eye.true_yaw_deg) for eye in eyes])
    labels = [eye.landmarks_px for eye in eyes], [eye.radius_px for eye in eyes]
    assert_allclose(reconstruct_deg(*map(torch.tensor, labels)), true_deg, atol=0.01)
    assert_allclose([true_deg.min(0), true_deg.max(0)], [[-40, -5], [10, 45]], atol=3)


def test_the_seed_decides_the_eyes(params):
    first, again, other = (next(render_eyes(params.synthesize, seed)).patch for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).mean() > 0.9


def test_the_iris_is_drawn_where_the_gaze_puts_it(rng):
    y_mm, x_mm = np.mgrid[-11:11:0.1, -11:11:0.1]
    for gaze_deg in rng.uniform(-20, 20, (10, 2)):
        look = replace(Look.random(rng), iris_shade=0.05, sclera_shade=0.7, skin_shade=0.8)
        light = replace(Light.random(rng), ambient=1, glint=0)
        dark = draw_globe(x_mm, y_mm, look, gaze_deg, light)[0] < 0.22
        pitch, yaw = np.radians(gaze_deg)
        wanted_mm = -look.radius_mm * np.array([np.cos(pitch) * np.sin(yaw), np.sin(pitch)])
        assert_allclose([x_mm[dark].mean(), y_mm[dark].mean()], wanted_mm, atol=0.15)


def test_the_patch_is_dark_at_the_iris_label_and_light_beside_it(rng):
    for yaw_deg in (-25, 25):
        look = replace(Look.random(rng), iris_shade=0.05, sclera_shade=0.8, spectacles=None)
        eye = render(look, pose((0, yaw_deg)), replace(Light.random(rng), glint=0), rng)
        column, row = np.rint(eye.landmarks_px[0]).astype(int)
        assert eye.patch[row, column] < 30
        assert eye.patch[row + 2, column + 22 * np.sign(yaw_deg)] > 100


def test_a_lens_shrinks_the_eye_and_its_labels_alike(rng):
    lens = replace(Spectacles.random(rng), magnification=0.8)
    look = replace(Look.random(rng), iris_shade=0.02, sclera_shade=0.8, spectacles=None)
    light = replace(Light.random(rng), glint=0, ambient=1, lid_shadow=0)
    bare, behind = (
        render(replace(look, spectacles=worn), pose((0, 25)), light, rng) for worn in (None, lens)
    )
    assert behind.radius_px == pytest.approx(0.8 * bare.radius_px)
    for eye in (bare, behind):
        column, row = eye.landmarks_px[5]  # the iris's edge on the image's right
        inner, outer = eye.patch[round(row), [round(column - 2.5), round(column + 2.5)]]
        assert int(outer) - int(inner) > 80


def test_lids_follow_the_gaze_and_shut(rng):
    look = Look.random(rng)
    up, down = (Lids.posed(look, pose((pitch, 0))).upper_mm[24, 1] for pitch in (15, -15))
    assert up < down - 3
    shut = Lids.posed(look, pose(openness=0))
    assert_allclose(shut.upper_mm, shut.lower_mm)
