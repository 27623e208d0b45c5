import os

import cv2
import numpy as np
import pytest
from footage import write_video
from PIL import Image

from gazeline.errors import GazelineError
from gazeline.media.sources import find_source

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
