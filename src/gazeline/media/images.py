"""Decode image files into 8-bit arrays."""

from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from gazeline.errors import UnusableError
from gazeline.geometry.patch import Image

MAX_PIXELS = 80_000_000
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

# The formats are listed because Pillow would otherwise run Ghostscript on an EPS file.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")


def read_image(source: Path | IO[bytes], channels: int = 1) -> Image:
    """Read an image of any bit depth, and turn it upright as its EXIF data says.

    Pillow decodes it, because OpenCV silently fills in the missing part of a truncated JPEG.

    Args:
        source: A path, or an open binary file.
        channels: 1 for an (H, W) grey image, stretched to span 0 to 255, or 3 for (H, W, 3) RGB.

    Raises:
        UnusableError: The file is missing, too large or unreadable.
    """
    try:
        with PIL.Image.open(source, formats=_FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            if file.mode.startswith(("I", "F")):
                mode = "F"  # Converting 16 or 32 bits straight to 8 would clip them.
            elif channels == 1:
                mode = "L"
            else:
                mode = "RGB"
            file.draft(mode, file.size)  # For grey, this skips decoding a JPEG's colour.
            PIL.ImageOps.exif_transpose(file, in_place=True)
            image = np.asarray(file.convert(mode))
    except FileNotFoundError:
        raise UnusableError("no such file") from None
    except PIL.Image.DecompressionBombError:
        raise UnusableError(f"over {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError):
        raise UnusableError("not a readable image") from None
    return as_rgb(image) if channels == 3 else _stretch_to_uint8(image)


def as_rgb(image: NDArray[Any]) -> Image:
    """Convert a grey, RGB or RGBA image of any bit depth to (H, W, 3) 8-bit RGB."""
    if image.dtype != np.uint8:
        image = _stretch_to_uint8(image.astype(np.float32))
    if image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(image[..., :3])


def _stretch_to_uint8(image: NDArray[Any]) -> Image:
    """Map the darkest pixel to 0 and the brightest to 255, so that any bit depth fits."""
    stretched = cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return np.asarray(stretched, np.uint8)
