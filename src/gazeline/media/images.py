"""Decoding images."""

from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageOps

from gazeline.errors import UnusableError
from gazeline.geometry.patch import Image

MAX_PIXELS = 80_000_000
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")  # Pillow would run a program for EPS


def read_image(source: Path | IO[bytes], channels: int = 1) -> Image:
    """Upright and of 8 bits: grey, or RGB if three channels are wanted.

    Pillow decodes it, as OpenCV fills in a truncated JPEG.
    """
    try:
        with Pillow.open(source, formats=_FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Pillow.DecompressionBombError
            is_deep = file.mode[0] in "IF"
            mode = "F" if is_deep else "L" if channels == 1 else "RGB"
            file.draft(mode, file.size)  # a JPEG's colour is then not even decoded
            ImageOps.exif_transpose(file, in_place=True)
            image = np.asarray(file.convert(mode))
    except FileNotFoundError:
        raise UnusableError("no such file") from None
    except Pillow.DecompressionBombError:
        raise UnusableError(f"over {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError):
        raise UnusableError("not a readable image") from None
    return as_rgb(image) if channels == 3 else _stretched(image)


def as_rgb(image: NDArray[Any]) -> Image:
    """From grey, RGB or RGBA of any depth."""
    if image.dtype != np.uint8:
        image = _stretched(image.astype(np.float32))
    if image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(image[..., :3])


def _stretched(image: NDArray[Any]) -> Image:
    """It lets any bit depth fit, and changes no patch that is equalised."""
    return np.asarray(
        cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), np.uint8
    )
