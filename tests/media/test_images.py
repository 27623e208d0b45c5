import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from gazeline.errors import UnusableError
from gazeline.media.images import read_image


def test_depth_colour_and_exif_rotation_do_not_matter(tmp_path):
    grey = np.tile(np.arange(256, dtype=np.uint8), (4, 1))
    turned = Image.Exif()
    turned[0x0112] = 3
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(grey).convert("RGBA").save(tmp_path / "colour.png")
    Image.fromarray(grey[::-1, ::-1]).save(tmp_path / "turned.png", exif=turned)
    for path in tmp_path.iterdir():
        assert_array_equal(read_image(path), grey)


def test_a_truncated_jpeg_is_not_filled_in(tmp_path, rng):
    _, encoded = cv2.imencode(".jpg", rng.integers(0, 256, (64, 96), np.uint8))
    (tmp_path / "half.jpg").write_bytes(encoded[: len(encoded) // 2])
    with pytest.raises(UnusableError, match="not a readable image"):
        read_image(tmp_path / "half.jpg")
