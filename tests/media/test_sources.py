import os

import cv2
import numpy as np
import pytest
from footage import write_video
from PIL import Image

from gazeline.errors import GazelineError
from gazeline.media.sources import find_input, find_source

UPRIGHT = np.zeros((96, 64, 3), np.uint8)
UPRIGHT[:32, :32, 0] = UPRIGHT[64:, :, 2] = 255


def test_a_folder_is_read_in_natural_order_upright_and_whatever_the_depth(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(UPRIGHT)).save(tmp_path / "2.JPG", exif=exif, quality=95)
    cv2.imwrite(str(tmp_path / "10.png"), UPRIGHT[..., ::-1].astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "11.tif"), UPRIGHT[..., 0].astype(np.uint16) * 4)
    (tmp_path / "12.png").write_text("no picture")
    (tmp_path / "._2.JPG").write_text("left by macOS")
    (tmp_path / os.fsdecode(b"caf\xe9.HEIC")).touch()
    turned, deep, grey, broken, phone = find_source(tmp_path).frames()
    assert (phone.name, phone.problem[-15:]) == (r"caf\xe9.HEIC", "save it as JPEG")
    assert [turned.name, deep.name] == ["2.JPG", "10.png"]
    for frame in (turned, deep):
        assert np.abs(frame.image.astype(int) - UPRIGHT).mean() < 8
    assert (grey.image == UPRIGHT[..., :1]).all()
    assert (broken.image, broken.problem) == (None, "not a readable image")


def test_a_name_is_a_video_a_camera_or_refused(tmp_path):
    video = find_source(write_video(tmp_path / "ann.mp4", [UPRIGHT] * 2))
    assert (video.kind, video.name, len(list(video.frames()))) == ("video", "ann", 2)
    assert find_source(0).kind == "camera"
    with pytest.raises(GazelineError, match=r"gone\.mp4 is no file or folder"):
        find_source(tmp_path / "gone.mp4")


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["a.jpg", "a.mov", "a.mp4", "b.jpg"], "folder"),
        (["a.mp4", "b.mp4", "plot.png"], ["a", "b"]),
        (["a.mp4", "a.targets.csv", "1.png", "2.png"], ["a"]),
    ],
)
def test_a_folder_is_of_recordings_if_it_has_targets_or_mostly_videos(tmp_path, names, found):
    for name in names:
        (tmp_path / name).touch()
    source = find_input(tmp_path)
    assert found == (source.kind if found == "folder" else [each.name for each in source])


def test_several_paths_are_the_recordings_of_the_folder_that_holds_them_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ann", "bo"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.mp4").touch()
    found = find_input(["ann/1.mp4", tmp_path / "bo", "bo/../bo/1.mp4"])
    assert [recording.name for recording in found] == ["ann/1", "bo/1"]
    with pytest.raises(GazelineError, match=r"2\.mp4 is no file"):
        find_input(["ann/1.mp4", "ann/2.mp4"])
    with pytest.raises(GazelineError, match=r"no video in \*\.png"):
        find_input("*.png")
