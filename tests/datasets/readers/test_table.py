import re

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import dark_centre_px, read_all

from gazeline.errors import GazelineError
from gazeline.storage.samples.sample import Skipped


@pytest.fixture
def read(tmp_path):
    image = np.full((36, 60), 200, np.uint8)
    image[13:23, 15:25] = 0
    (tmp_path / "eyes").mkdir()
    for name in "ab":
        cv2.imwrite(str(tmp_path / f"eyes/{name}.png"), image)

    def read(text):
        (tmp_path / "samples.csv").write_text(text)
        return read_all("table", tmp_path)

    return read


def test_a_60_by_36_crop_is_padded_and_neither_stretched_nor_mirrored(read):
    (eye,) = read("image,person,eye,true_pitch_deg,true_yaw_deg\neyes/a.png,007,Right,-3,12.5\n")
    assert (eye.person, eye.eye, eye.true_pitch_deg, eye.true_yaw_deg) == ("007", "right", -3, 12.5)
    rows, columns = np.nonzero(eye.patch < 128)
    assert np.ptp(rows) == np.ptp(columns)
    assert_allclose(dark_centre_px(eye.patch, 128), [47.5 - 16, 31.5], atol=0.1)


def test_px_per_mm_sets_the_scale(read):
    (eye,) = read("image,person,eye,px_per_mm\neyes/a.png,a,left,2.56\n")
    assert_allclose(dark_centre_px(eye.patch), [47.5 - 10, 31.5], atol=0.1)


def test_paths_may_be_windows_or_absolute_and_missing_files_are_skipped(read, tmp_path):
    first, second, third = read(
        f"image,person,eye\neyes\\a.png,a,left\n{tmp_path}/eyes/b.png,a,left\nc.png,a,left"
    )
    assert (first.image, second.image) == ("eyes/a.png", "eyes/b.png")
    assert third == Skipped("c.png", "no such file")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,eye\na,left", "lacks the column person"),
        ("image,person,eye,true_yaw_deg\na,b,left,1", "lacks the column true_pitch_deg"),
        ("image,person,eye\na,b,", "row 2, column eye: an empty cell"),
        ("image,person,eye\na,b,left\n./a,c,left", "row 3, column image: 'a' is listed twice"),
        ("image,person,eye\n../a,b,left", "row 2, column image: '../a' is outside"),
        ("image,person,eye,frame\na,b,left,1\nc,b,left,1", "row 3, column frame"),
        ("image,person,eye,px_per_mm\na,b,left,0", "row 2, column px_per_mm"),
        ("image,person,eye,label_convention\na,b,left,old", "must be unscaled or scaled"),
        ("image,person,left_outer_x_px\na,b,1", "lacks the column right_outer_x_px"),
    ],
)
def test_a_bad_list_names_its_cause(read, text, message):
    with pytest.raises(GazelineError, match=re.escape(message)):
        read(text)


def test_labels_in_radians_are_refused(read):
    rows = "".join(f"{n}.png,a,left,-0.2,{n / 20}\n" for n in range(10))
    with pytest.raises(GazelineError, match="radians"):
        read("image,person,eye,true_pitch_deg,true_yaw_deg\n" + rows)


def test_real_mpiigaze_crops(shared):
    eyes = read_all("table", shared / "mpiigaze-p00")
    assert len(eyes) == 3000
    for side in ("left", "right"):
        ones = [eye for eye in eyes if eye.eye == side]
        columns = [dark_centre_px(eye.patch, 20)[0] for eye in ones]
        assert np.corrcoef(columns, [eye.true_yaw_deg for eye in ones])[0, 1] < -0.3
