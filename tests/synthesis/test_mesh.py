"""The mesh renderer, from the OBJ files to the store."""

import os
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from facekit import BALL_CM, RINGS_CM, SPOKES, write_made_up, write_scanned
from numpy.testing import assert_allclose, assert_array_equal

from gazeline.errors import GazelineError
from gazeline.geometry.angles import rotation
from gazeline.geometry.eyeball import IRIS_CENTRE
from gazeline.models.reconstruction import reconstruct_deg
from gazeline.pipeline import synthesize
from gazeline.storage.config import layout
from gazeline.storage.samples.store import Store
from gazeline.synthesis.mesh import facekit
from gazeline.synthesis.mesh.eyewear import Eyewear
from gazeline.synthesis.mesh.face import FaceModel
from gazeline.synthesis.mesh.lighting import Lighting, Room
from gazeline.synthesis.mesh.person import Shades
from gazeline.synthesis.mesh.raster import FAR_MM, rasterise, vertex_normals
from gazeline.synthesis.mesh.renderer import MeshRenderer
from gazeline.workspace.checks import check_run

SQUARE = np.array([[0, 3, 2], [0, 2, 1]])  # faces the camera, if its corners run clockwise
FRONT_LAMP = Room(rotation([[0, 0]]), np.ones(1), bounce=0.3)


@pytest.fixture(scope="module")
def made_up_folder(tmp_path_factory):
    return write_made_up(tmp_path_factory.mktemp("mesh") / "Fäce X [1]")


@pytest.fixture(scope="module")
def made_up_region(made_up_folder):
    return facekit.read_region(made_up_folder)


@pytest.fixture(scope="module")
def scanned_region(shared, tmp_path_factory):
    folder = write_scanned(tmp_path_factory.mktemp("scanned"), shared / "ict-facekit")
    for name in ("identity000.obj", "eyeBlink_L.obj"):
        shutil.copyfile(shared / "ict-facekit" / name, folder / name)
    region = facekit.read_region(folder)
    shutil.rmtree(folder)  # of 100 MB
    return region


@pytest.fixture(scope="module", params=["made_up_region", "scanned_region"])
def renderer(request):
    return MeshRenderer(FaceModel.from_region(request.getfixturevalue(request.param)))


@pytest.fixture
def folder(made_up_folder, tmp_path):
    """A folder of links, from which a test may take files."""
    return shutil.copytree(made_up_folder, tmp_path / "copy", copy_function=os.link)


def rewrite(path, change):
    text = path.read_bytes()
    path.unlink()
    path.write_bytes(change(text))
    return path


def square(half, depth):
    return np.array([[x * half, y * half, depth] for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]])


def test_the_region_is_in_the_heads_frame_and_the_model_is_centred_on_the_ball(made_up_region):
    assert made_up_region.triangles.shape == (2 * SPOKES * (len(RINGS_CM) - 1), 3)
    assert_allclose(made_up_region.skin.modes_mm[99, 0], [1, 0, 0], atol=1e-4)
    assert_allclose(made_up_region.expressions_mm["eyeBlink"].max(0), [0, 10, 0], atol=1e-4)
    model = FaceModel.from_region(made_up_region)
    assert model.ball_mm == pytest.approx(10 * BALL_CM, abs=1e-3)
    assert_allclose(model.mean_mm[model.corners], [[-12.5, 0, -9.5], [12.5, 0, -9.5]], atol=0.01)
    assert_allclose(model.modes_mm, 0, atol=1e-3)  # since the ball moves with the skin


def test_the_cut_of_the_scans_is_the_reference_region(scanned_region, shared):
    with np.load(shared / "ict-facekit/left-eye-region.npz") as file:
        wanted = dict(file)
    skin, ball = scanned_region.skin, scanned_region.ball
    is_skin = (wanted["triangles"] < len(skin.mean_mm)).all(1)
    assert_array_equal(scanned_region.triangles, wanted["triangles"][is_skin])
    mean_mm, modes_mm = np.vstack([skin.mean_mm, ball.mean_mm]), skin.modes_mm
    assert_allclose(mean_mm * [1, -1, -1], wanted["vertices_mm"], atol=1e-3)
    assert_allclose(modes_mm * [1, -1, -1], wanted["identities_mm"][:, :2354], atol=0.005)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),  # as git checks it out on Windows
        lambda text: text.replace(b"/1", b"//7").replace(b" ", b"  "),
        lambda text: text.replace(b"\nv ", b"\nvn 0 0 1\n\nv ").rstrip(),
    ],
)
def test_other_spellings_of_an_obj_file_give_the_same_mesh(folder, change, rng):
    path, vertices = folder / facekit.NEUTRAL_FILE, rng.integers(0, 120, 50)
    points_cm, triangles = facekit.read_vertices(path, vertices), facekit.read_triangles(path)
    rewrite(path, change)
    assert_array_equal(facekit.read_vertices(path, vertices), points_cm)
    assert_array_equal(facekit.read_triangles(path), triangles)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "identity000.obj",
            lambda text: text[: len(text) // 2],
            r"identity000.* should have 26719",
        ),
        ("identity000.obj", lambda text: bytes(range(256)), "has 0 vertices"),
        ("identity000.obj", lambda text: text.replace(b"v 4.5", b"v nan "), "not three numbers"),
        ("identity000.obj", lambda text: text.replace(b".", b","), "not three numbers"),
        ("identity000.obj", lambda text: bytes(33 * 2**20), "over 32 MiB"),
        (facekit.NEUTRAL_FILE, lambda text: text[:-1000], "polygons, and should have"),
        (facekit.NEUTRAL_FILE, lambda text: text.replace(b"9003\n", b"0\n"), "names no vertices"),
        (facekit.NEUTRAL_FILE, lambda text: text.replace(b" 9003\n", b"\n"), "names no vertices"),
        (facekit.NEUTRAL_FILE, lambda text: text.replace(b"3743/", b"1/"), "has no eye"),
    ],
)
def test_a_damaged_file_is_refused_by_name(folder, name, change, message):
    rewrite(folder / name, change)
    with pytest.raises(GazelineError, match=message):
        facekit.read_region(folder)


def test_a_run_refuses_a_wrong_or_incomplete_folder_before_any_stage(folder, params, tmp_path):
    def check(path):
        settings = replace(params.synthesize, source="mesh", path=str(path))
        augment = replace(params.augment, camera=True)
        check_run(tmp_path / "workspace", replace(params, synthesize=settings, augment=augment))

    check(folder)
    with pytest.raises(GazelineError, match=f"holds no face model.*FaceXModel.*{facekit.COMMIT}"):
        check(tmp_path / "absent")
    (folder / "identity042.obj").unlink()
    with pytest.raises(GazelineError, match=r"lacks 1 of .* 110 files, such as identity042\.obj"):
        check(folder)


def test_a_triangle_covers_the_pixels_inside_it_and_interpolates_a_plane(rng):
    rows, columns = np.indices((20, 30))
    for _ in range(30):
        corners = rng.uniform(-10, 40, (3, 2))
        plane = rng.normal(size=(2, 2))
        vertices = np.hstack([corners, corners @ plane])
        images = [rasterise(vertices, np.array([way]), 20, 30) for way in ([0, 1, 2], [0, 2, 1])]
        if np.linalg.det(corners[1:] - corners[0]) > 0:
            images.reverse()
        image, culled = images
        assert (culled[0] == FAR_MM).all()
        outline = corners.astype(np.float32)
        inside = [cv2.pointPolygonTest(outline, xy[::-1], False) > 0 for xy in np.ndindex(20, 30)]
        is_covered = image[0] < FAR_MM
        assert_array_equal(is_covered.ravel(), inside)
        wanted = np.dstack([columns, rows]) @ plane
        assert_allclose(image[:, is_covered].T, wanted[is_covered], atol=1e-4)


def test_the_nearest_surface_wins_in_any_order_and_shared_edges_leave_no_gap(rng):
    vertices = np.vstack([square(50, depth) for depth in (7, -2, 3)])
    triangles = np.vstack([SQUARE, SQUARE + 4, SQUARE + 8])
    for _ in range(10):
        assert_allclose(rasterise(vertices, rng.permutation(triangles), 16, 16), -2, atol=1e-5)


def test_normals_turn_with_their_surface(rng):
    for turn in rotation(rng.uniform(-80, 80, (5, 2))):
        normals = vertex_normals(square(3, 1) @ turn.T, SQUARE)
        assert_allclose(normals, np.tile(-turn[:, 2], (4, 1)), atol=1e-6)


def test_a_shadow_falls_away_from_the_lamp():
    room = Room(rotation([[45, 0]]), np.ones(1), bounce=0)  # above the camera
    lighting = Lighting(room, square(4, -10.0), SQUARE)
    points_mm = np.array([[0.0, 10, 0], [0, 0, 0], [0, -10, 0]])
    diffuse, _ = lighting.at(points_mm, np.tile([0.0, 0, -1], (3, 1)))
    assert_allclose(diffuse, [0, 0.857, 0.857], atol=1e-3)  # cos 45°, wrapped by 0.15


def test_labels_give_back_the_gaze_with_and_without_spectacles(renderer, rng):
    for number in range(10):
        eyewear = Eyewear.random(rng) if number % 2 else None
        person = replace(renderer.random_person(rng), eyewear=eyewear)
        gaze_deg, head_deg = rng.uniform(-60, 60, (2, 2))
        eye = renderer.render(person, renderer.random_light(rng), gaze_deg, head_deg, rng)
        labels = torch.tensor(eye.landmarks_px[None]), torch.tensor([eye.radius_px])
        assert_allclose(reconstruct_deg(*labels)[0], gaze_deg, atol=0.01)
        assert (eye.patch.shape, eye.patch.dtype) == ((64, 96), np.uint8)


def test_the_dark_iris_is_drawn_where_its_label_is(renderer, rng):
    misses_px = []
    for _ in range(15):
        person = renderer.random_person(rng)
        person = replace(person, shades=Shades(0.6, 0.8, 0.01, 0), eyewear=None, lash_darkness=0)
        head_deg = rng.uniform(-10, 10, 2)
        gaze_deg = head_deg + rng.uniform([-3, -20], [3, 20])
        eye = renderer.render(person, FRONT_LAMP, gaze_deg, head_deg, rng)
        x_px, y_px = eye.landmarks_px[IRIS_CENTRE]
        row = eye.patch[round(y_px) + 2].astype(float)
        columns = np.flatnonzero(row < 0.5 * row.max())
        misses_px.append(abs(columns[abs(columns - x_px) < 18].mean() - x_px))
    assert np.median(misses_px) < 1  # the median, since a lid or a glint may hide some of it


def test_the_scanned_lids_follow_the_gaze_and_a_blink_shuts_them(scanned_region, rng):
    model = FaceModel.from_region(scanned_region)
    upper_lid = model.lash_line[np.abs(model.lash_line_deg - 270).argmin()]
    for _ in range(10):
        person = MeshRenderer(model).random_person(rng)
        up_mm, down_mm, shut_mm = (
            upper_lid @ person.posed_mm(np.array([pitch_deg, 0]), blink, rng)[:, 1]
            for pitch_deg, blink in ((10, 0), (-10, 0), (0, 1))
        )
        assert 1.5 < down_mm - up_mm < 5
        assert shut_mm > down_mm + 3


def test_the_stage_stores_the_eyes_with_facekits_credit(tiny, made_up_folder):
    source = {"source": "mesh", "path": str(made_up_folder), "count": 8, "gazes_per_person": 4}
    tiny = replace(tiny, augment=replace(tiny.augment, camera=True))
    synthesize.run(replace(tiny, synthesize=replace(tiny.synthesize, **source)))
    store = Store(layout.SYNTHETIC)
    assert (store.source.name, store.source.synthetic, store.source.licence) == (
        "mesh",
        True,
        "MIT",
    )
    assert "ICT-FaceKit" in store.source.credit
    rows = store.table(np.arange(len(store)), ["image", "head_yaw_deg"]).to_pydict()
    assert rows["image"] == [str(number) for number in range(8)]
    assert None not in rows["head_yaw_deg"]
