"""Each reader is tested on a small dataset in its native layout."""

import itertools
import re
import shutil
import zipfile

import cv2
import h5py
import native
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import read_all

from gazeline.datasets.catalogue import find_dataset
from gazeline.datasets.containers import open_zip
from gazeline.datasets.dataset import Request
from gazeline.datasets.readers.mpiigaze import read_list
from gazeline.errors import GazelineError
from gazeline.geometry.camera import FACE_MM
from gazeline.geometry.patch import COLOUR_EYE, EYE, FACE
from gazeline.geometry.screen import point_px
from gazeline.media import paths
from gazeline.media.matlab import matlab_array, read_matlab
from gazeline.storage.samples.sample import Skipped

EVERY = pytest.mark.parametrize("layout", native.LAYOUTS)


def read_natively(name, folder):
    return read_all(name, folder, patch=find_dataset(name, folder, Request()).patches[0])


def likeness(patch, picture):
    """Return the correlation of their middles, since layouts differ in what surrounds the eye."""
    if patch.shape[0] == 128:
        picture = native.paste(picture, (128, 128), 3)
    grey = patch if patch.ndim == 2 else cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY)
    y, x = np.array(grey.shape) // 2
    middle = slice(None) if y == 112 else np.s_[y - 24 : y + 24, x - 40 : x + 40]
    return np.corrcoef(grey[middle].ravel(), picture[middle].ravel())[0, 1]


def assert_found(samples, truths, tolerance_deg=0.03, least_likeness=0.9):
    samples = [sample for sample in samples if sample.true_yaw_deg is not None]
    assert len(samples) == len(truths)
    for sample in samples:
        gaze_deg = np.array([sample.true_pitch_deg, sample.true_yaw_deg])
        alike = [truth for truth in truths if truth[:2] == (sample.person, sample.eye)]
        truth = min(alike, key=lambda truth: np.abs(truth.gaze_deg - gaze_deg).sum())
        assert_allclose(gaze_deg, truth.gaze_deg, atol=tolerance_deg)
        mirrored = likeness(sample.patch, truth.picture[:, ::-1].copy())
        assert likeness(sample.patch, truth.picture) > max(least_likeness, mirrored + 0.05)
        if sample.patch.ndim == 3:
            assert sample.patch[..., 0].mean() > 1.3 * sample.patch[..., 2].mean()
        if truth.point_px is not None:
            assert_allclose(
                point_px(np.reshape(sample.to_screen, (3, 3)), gaze_deg), truth.point_px, atol=0.5
            )


@EVERY
def test_angles_sides_and_mirroring_are_right_and_nothing_is_written(native_set, layout):
    name, folder, truths = native_set(layout)
    stamps = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    patch = FACE if truths[0].eye is None else EYE
    assert_found(read_all(name, folder, patch=patch), truths)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == stamps


@pytest.mark.parametrize(
    ("layout", "written", "asked"),
    [
        ("columbia", {}, {"patch": COLOUR_EYE}),
        ("eve", {}, {"patch": COLOUR_EYE}),
        ("eve", {"sides": [None]}, {"patch": FACE}),
        ("gazehub", {"faces": True}, {"patch": FACE}),
        ("gazehub", {"faces": True, "mirrors": False}, {"patch": FACE}),
        ("gazehub_utmultiview", {"labels": "Label", "images": "Image"}, {}),
        ("gazehub", {"scaled": False}, {"convention": "unscaled"}),
        ("mpiifacegaze", {"sides": ["left", "right"]}, {}),
        ("mpiifacegaze_normalized", {"sign": -1}, {"patch": FACE}),
        ("mpiigaze_original", {"scaled": False}, {"convention": "unscaled", "patch": COLOUR_EYE}),
    ],
)
def test_other_patches_and_conventions_from_one_person(tmp_path, layout, written, asked):
    write, name = native.LAYOUTS[layout]
    truths = write(tmp_path, 1, **written)
    assert_found(read_all(name, tmp_path, **asked), truths)


def test_frames_with_eye_corners_alone_are_close(tmp_path):
    truths = native.table_of_frames(tmp_path, 1, landmarks=4)
    assert_found(read_all("table", tmp_path), truths, tolerance_deg=1, least_likeness=0.85)


def test_frames_with_their_sides_swapped_are_skipped_and_metres_refused(native_set):
    _, folder, _ = native_set("frames")
    header, *rows = (folder / "samples.csv").read_text().splitlines()
    swapped = header.replace("right", "L").replace("left", "right").replace("L", "left")
    (folder / "samples.csv").write_text("\n".join([swapped, *rows]))
    assert all("the person's own" in item.reason for item in read_all("table", folder))
    (folder / "samples.csv").write_text("\n".join([header, "a.png,a,0.1,0.2,0" + ",9" * 12]))
    with pytest.raises(GazelineError, match="as in metres"):
        read_all("table", folder)


def test_eve_keeps_invalid_and_unlabelled_frames_at_ten_hertz_and_converts_labels(native_set):
    _, folder, _ = native_set("eve")
    samples = read_all("eve", folder, convention="scaled")
    clip = [x for x in samples if (x.person, x.session, x.eye) == ("val01", "basler", "left")]
    assert [x.true_yaw_deg is None for x in clip] == [False, True] + [False] * 4
    assert clip[1].image.endswith("/1560000000183456789")
    scene, gaze_deg = native.Scene(260), [clip[0].true_pitch_deg, clip[0].true_yaw_deg]
    assert_allclose(gaze_deg, scene.gaze_deg("left", scaled=True))
    assert_allclose(point_px(np.reshape(clip[0].to_screen, (3, 3)), gaze_deg), scene.point_px)
    assert [x.true_yaw_deg for x in samples if x.person == "test01"] == [None] * 24


@pytest.mark.parametrize(("rate_hz", "frames"), [(5, 3), (30, 17)])
def test_eves_leaderboard_people_keep_its_own_frames_at_any_rate(native_set, rate_hz, frames):
    _, folder, _ = native_set("eve")

    def images(person, rate_hz):
        samples = read_all("eve", folder, rate_hz=rate_hz)
        wanted = (person, "webcam_c", "left")
        return [x.image for x in samples if (x.person, x.session, x.eye) == wanted]

    assert len(images("val01", rate_hz)) == frames
    assert images("test01", rate_hz) == images("test01", 10)


def test_the_mirrored_half_of_normalized_mpiifacegaze_is_mirrored_back(tmp_path):
    image = cv2.resize(native.tinted(native.face_picture((-8, 15))), (56, 56)).transpose(2, 0, 1)
    with h5py.File(tmp_path / "p00.mat", "w") as file:
        file["Data/data"] = [image] * 1500 + [image[..., ::-1]]
        file["Data/label"] = np.radians([[-8, 15, 3, 20]] * 1500 + [[-8, -15, 3, -20]])
    (person,) = find_dataset("mpiifacegaze", tmp_path, Request(FACE)).people
    unmirrored, mirrored = itertools.islice(person.read(), 1499, None)
    assert_array_equal(mirrored.patch, unmirrored.patch)
    for x in (unmirrored, mirrored):
        angles_deg = x.true_pitch_deg, x.true_yaw_deg, x.head_pitch_deg, x.head_yaw_deg
        assert_allclose(angles_deg, [-8, 15, 3, 20])


def test_gazehubs_ut_multiview_trains_on_rendered_views_and_scores_real_ones(native_set):
    _, folder, _ = native_set("gazehub_utmultiview")
    samples = read_all("gazehub", folder)
    assert {(x.image[:4], x.only_for) for x in samples} == {("test", "test"), ("synt", "train")}
    real = read_all("gazehub", folder, for_training=False)
    assert [x.true_yaw_deg for x in real] == [
        x.true_yaw_deg for x in samples if x.only_for == "test"
    ]
    (folder / "labeldata/test/s01.label").unlink()
    with pytest.raises(GazelineError, match=r"test/s01\.label is missing"):
        read_all("gazehub", folder)


def test_ut_multiviews_worked_row_and_its_two_kinds_of_view(native_set):
    _, folder, _ = native_set("utmultiview")
    row = "0.657246,0.0937712,-0.74782,-0.0511348,-0.548227,-0.0143822,0,0,600"
    native.save_text(folder / "s00/test/000_left.csv", [row] * 11)
    first, *rest = read_all("utmultiview", folder)
    angles_deg = first.true_pitch_deg, first.true_yaw_deg, first.head_pitch_deg, first.head_yaw_deg
    assert_allclose(angles_deg, [-5.38, -41.31, 3.01, -31.42], atol=0.005)
    assert {(x.image[:4], x.only_for) for x in rest} == {("test", "test"), ("synt", "train")}
    assert {x.image[:4] for x in read_all("utmultiview", folder, for_training=False)} == {"test"}


@EVERY
def test_litter_and_upper_case_extensions_change_nothing(native_set, layout):
    name, folder, _ = native_set(layout)
    wanted = read_natively(name, folder)
    shutil.copytree(folder, folder.parent / "copy")
    for path in list(folder.rglob("*")):
        if path.is_file():
            path.with_name(f"._{path.name}").write_text("litter")
            path.with_name(".DS_Store").write_text("litter")
            path.rename(path.with_suffix(path.suffix.upper()))
    (folder.parent / "copy").rename(folder / "__MACOSX")
    for found, sample in zip(read_natively(name, folder), wanted, strict=True):
        assert_array_equal(found.patch, sample.patch)
        assert vars(found) | {"patch": 0} == vars(sample) | {"patch": 0}


@EVERY
def test_a_wrong_level_or_an_archive_names_the_mend(native_set, layout):
    name, folder, _ = native_set(layout)
    below = [path for path in sorted(folder.iterdir()) if path.is_dir()][:1]
    above = [] if layout == "columbia" else [folder.parent]  # it is read at any depth
    for wrong in (*above, *below):
        with pytest.raises(GazelineError, match=re.escape(f"Give the folder {folder},")):
            find_dataset(name, wrong, Request())
    shutil.rmtree(folder)
    folder.with_name("download.tar.gz").touch()
    for wrong in (folder.parent, folder.with_name("download.tar.gz")):
        with pytest.raises(GazelineError, match=r"(?=.*download\.tar\.gz)(?=.*Unpack)"):
            find_dataset(name, wrong, Request())


@pytest.mark.parametrize("kept_share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize(
    ("layout", "file"),
    [
        ("eve", "val01/*/basler.h5"),
        ("eve", "val01/*/basler_eyes.mp4"),
        ("eve", "val01/*/basler.timestamps.txt"),
        ("mpiifacegaze_normalized", "p01.mat"),
        ("mpiigaze", "Data/*/p01/day01.mat"),
        ("mpiigaze_original", "Data/*/p01/*/monitorPose.mat"),
        ("utmultiview", "s01/test/000_left.zip"),
        ("xgaze", "train/subject0001.h5"),
    ],
)
def test_a_truncated_file_is_named(native_set, layout, file, kept_share):
    name, folder, _ = native_set(layout)
    path = max(folder.glob(file))
    path.write_bytes(path.read_bytes()[: int(kept_share * path.stat().st_size)])
    with pytest.raises(GazelineError, match=f"{re.escape(path.name)}.* damaged.*Download"):
        read_natively(name, folder)


@pytest.mark.parametrize(
    ("layout", "file", "message"),
    [
        ("eve", "val01/*/basler_eyes.mp4", r"basler_eyes\.mp4 is missing"),
        ("frames", "camera.yaml", r"Put it in .*camera\.xml"),
        ("mpiifacegaze", "p01/*/screenSize.mat", r"screenSize\.mat is missing.*calibration"),
        ("mpiigaze_original", "Data/*/p01/*/Camera.mat", r"Camera\.mat is missing.*calibration"),
        ("xgaze", "*.json", r"train_test_split\.json is missing"),
    ],
)
def test_a_missing_companion_is_named_before_any_image_is_read(native_set, layout, file, message):
    name, folder, _ = native_set(layout)
    next(folder.glob(file)).unlink()
    with pytest.raises(GazelineError, match=message):
        find_dataset(name, folder, Request())


def test_a_missing_image_is_skipped_and_a_wrong_shape_refused(native_set):
    _, folder, _ = native_set("mpiigaze_original")
    (folder / "Data/Original/p00/day01/0001.jpg").unlink()
    assert read_all("mpiigaze", folder)[0] == Skipped("p00/day01/0001.jpg", "no such file", 2)
    _, folder, _ = native_set("xgaze")
    with h5py.File(folder / "train/subject0000.h5", "a") as file:
        del file["face_gaze"]
        file["face_gaze"] = np.zeros((6, 3))
    with pytest.raises(GazelineError, match=r"face_gaze has the shape \(6, 3\), and not 6×2"):
        read_all("xgaze", folder, patch=FACE)


def test_a_patch_that_the_source_lacks_is_refused_naming_both(native_set):
    with pytest.raises(
        GazelineError, match=r"reads 96×64 grey eyes, but xgaze .* 224×224 colour faces"
    ):
        read_all("xgaze", native_set("xgaze")[1])


def test_files_past_the_size_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "MAX_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0.bmp", bytes(2000))
    with pytest.raises(GazelineError, match="holds over"), open_zip(tmp_path / "big.zip"):
        pass
    (tmp_path / "big.mat").write_bytes(bytes(2000))
    with pytest.raises(GazelineError, match="holds over"):
        read_matlab(tmp_path / "big.mat")


def test_a_mat_file_that_is_cut_anywhere_gives_no_array(tmp_path):
    path = tmp_path / "cut.mat"
    native.save_mat(path, {"gaze": np.arange(30.0).reshape(10, 3)})
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(GazelineError, match="damaged"):
            matlab_array(read_matlab(path), "gaze", (-1, 3), path)


def test_real_mpiigaze_lists_and_face_model(shared):
    folder = shared / "formats/mpiigaze"
    days = read_list(folder / "Evaluation Subset/sample list for eye image/p13.txt")
    lines = [(day, *sample) for day, samples in days.items() for sample in samples]
    assert (len(lines), len(set(lines))) == (3000, 2996)
    model = read_matlab(folder / "6 points-based face model.mat")["model"]
    assert_allclose(FACE_MM, model.T, atol=0.001)
