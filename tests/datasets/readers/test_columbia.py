import re
import shutil

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import dark_centre_px, read_all

from gazeline.errors import GazelineError
from gazeline.storage.samples.sample import Skipped

CORNERS = "eye_corner_locations.csv"
HEADER = "IMAGE," + ",".join(
    f"{eye}_EYE_{end}_{axis}" for eye in ("RIGHT", "LEFT") for end in ("IN", "OUT") for axis in "XY"
)


def write_face(folder, name, head_yaw_deg=0, tilt_px=0):
    """Draw eyes 63 mm apart at 4 px/mm. The right one's spot is 5 mm to the image's left."""
    half_px = 126 * np.cos(np.radians(head_yaw_deg))
    right, left = np.array([[300 - half_px, 100 - tilt_px], [300 + half_px, 100 + tilt_px]])
    along = (left - right) / np.linalg.norm(left - right)
    image = np.full((200, 600), 220, np.uint8)
    for spot_px in (right - 20 * along, left):
        cv2.circle(image, np.rint(spot_px).astype(int).tolist(), 16, 0, -1)
    (folder / name[:4]).mkdir(exist_ok=True)
    cv2.imwrite(str(folder / name[:4] / f"{name}.png"), image)
    corners = np.ravel(
        [right + 50 * along, right - 50 * along, left - 50 * along, left + 50 * along]
    )
    path = folder / CORNERS
    text = path.read_text() if path.exists() else f"\ufeff{HEADER}\n"
    path.write_text(f"{text}{name},{','.join(map(str, corners))}\n")
    return folder / name[:4] / f"{name}.png"


@pytest.mark.parametrize(("head_yaw_deg", "tilt_px"), [(0, 0), (30, 0), (-15, 12)])
def test_labels_sides_and_scale(tmp_path, head_yaw_deg, tilt_px):
    write_face(tmp_path, f"0007_2m_{head_yaw_deg}P_10V_-5H", head_yaw_deg, tilt_px)
    right, left = read_all("columbia", tmp_path)
    assert (right.person, right.eye, left.eye, right.image) == ("0007", "right", "left", left.image)
    assert (
        (right.true_pitch_deg, right.true_yaw_deg)
        == (left.true_pitch_deg, left.true_yaw_deg)
        == (10, 5)
    )
    assert left.head_yaw_deg == -head_yaw_deg
    assert_allclose(dark_centre_px(left.patch, 5), [47.5, 31.5], atol=0.5)
    assert_allclose(dark_centre_px(right.patch, 5), [47.5 - 5 * 2.56, 31.5], atol=0.5)


def test_unusable_images_are_skipped_with_their_reasons(tmp_path):
    good, broken = (write_face(tmp_path, f"0001_2m_0P_0V_{h}H") for h in (0, 5))
    broken.write_bytes(broken.read_bytes()[:400])
    good.with_name("0001_2m_0P_10V_0H.JPG").write_bytes(good.read_bytes())
    good.with_name("._0001_2m_0P_0V_0H.png").write_text("left by macOS")
    cv2.imwrite(str(write_face(tmp_path, "0001_2m_0P_10V_5H")), np.zeros((20, 60), np.uint8))
    items = read_all("columbia", tmp_path)
    assert len(items) == 5
    assert items[2:] == [
        Skipped("0001/0001_2m_0P_0V_5H.png", "not a readable image", 2),
        Skipped("0001/0001_2m_0P_10V_0H.JPG", "no corners in eye_corner_locations.csv", 2),
        Skipped(
            "0001/0001_2m_0P_10V_5H.png",
            "its eye corners do not fit the image",
            2,
        ),
    ]


def test_the_corner_file_is_found_in_the_folder_that_it_unpacks_into(tmp_path):
    images, unpacked = tmp_path / "Columbia Gaze Data Set", tmp_path / "eye_corner_locations"
    images.mkdir()
    unpacked.mkdir()
    write_face(images, "0001_2m_0P_0V_0H")
    wanted = [eye.patch for eye in read_all("columbia", images)]
    (images / CORNERS).rename(unpacked / CORNERS)
    assert_allclose([eye.patch for eye in read_all("columbia", tmp_path)], wanted)
    with pytest.raises(GazelineError, match=re.escape(f"Give the folder {tmp_path},")):
        read_all("columbia", images)

    unpacked.rename(images / unpacked.name)
    assert_allclose([eye.patch for eye in read_all("columbia", images)], wanted)
    (images / CORNERS).write_text(HEADER)
    with pytest.raises(GazelineError, match="differ"):
        read_all("columbia", images)


def test_eyes_are_told_apart_by_their_place_whichever_side_the_file_calls_left(tmp_path):
    write_face(tmp_path, "0001_2m_0P_0V_0H", tilt_px=12)
    wanted = read_all("columbia", tmp_path)
    swapped = HEADER.replace("RIGHT", "?").replace("LEFT", "RIGHT").replace("?", "LEFT")
    (tmp_path / CORNERS).write_text((tmp_path / CORNERS).read_text().replace(HEADER, swapped))
    for found, eye in zip(read_all("columbia", tmp_path), wanted, strict=True):
        assert found.eye == eye.eye
        assert_allclose(found.patch, eye.patch)


def test_missing_images_get_a_message_at_once(tmp_path):
    write_face(tmp_path, "0001_2m_0P_0V_0H").unlink()
    with pytest.raises(GazelineError, match="has no Columbia images"):
        read_all("columbia", tmp_path)


def test_without_the_corner_file_the_same_patches_are_cut(shared, face_model, tmp_path):
    for image in sorted((shared / "columbia").glob("*/*_15P_0V_5H.jpg"))[:12]:
        shutil.copyfile(image, tmp_path / image.name)
    found = read_all("columbia", tmp_path)
    shutil.copyfile(shared / "columbia" / CORNERS, tmp_path / CORNERS)
    listed = read_all("columbia", tmp_path)
    assert [(x.image, x.eye) for x in found] == [(x.image, x.eye) for x in listed]
    shifts_px = [
        np.hypot(*cv2.phaseCorrelate(np.float32(first.patch), np.float32(second.patch))[0])
        for first, second in zip(found, listed, strict=True)
    ]
    assert len(shifts_px) == 24
    assert np.median(shifts_px) < 2


@pytest.mark.parametrize("height_px", [853, 720])
def test_a_whole_face_is_found_in_a_full_size_image(portrait, tmp_path, height_px):
    image = cv2.resize(portrait[240 : 240 + height_px, :, ::-1], None, fx=4.05, fy=4.05)
    cv2.imwrite(str(tmp_path / "0001_2m_0P_0V_0H.jpg"), image)
    cv2.imwrite(str(tmp_path / "0001_2m_0P_0V_5H.jpg"), np.zeros((400, 600), np.uint8))
    right, left, blank = read_all("columbia", tmp_path)
    for eye in (right, left):  # her pupils are a little toward image right
        assert_allclose(dark_centre_px(eye.patch[24:40, 36:72], 12), [19, 5], atol=6)
    assert blank == Skipped("0001_2m_0P_0V_5H.jpg", "no face found", 2)


def test_real_irises_move_with_the_labels_in_both_eyes(shared, tmp_path):
    for path in [*shared.glob("columbia/*/*_0P_*.jpg"), shared / "columbia" / CORNERS]:
        (tmp_path / path.name).symlink_to(path)
    samples = read_all("columbia", tmp_path)
    assert len({eye.person for eye in samples}) == 50
    for side in ("left", "right"):
        eyes = [eye for eye in samples if eye.eye == side]
        columns = [dark_centre_px(eye.patch[22:40, 20:76])[0] for eye in eyes]
        assert np.corrcoef(columns, [eye.true_yaw_deg for eye in eyes])[0, 1] < -0.7
