"""Finding and decoding a dataset's files."""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from gazeline.errors import GazelineError
from gazeline.geometry.patch import Image

MAX_PIXELS = 80_000_000


class UnusableError(Exception):
    """Why one file gives no sample. Readers skip it and go on."""


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise GazelineError(f"{folder} is not a folder. Give the folder that holds the data.")
    for parent, children, _ in os.walk(folder):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in children)):
            raise GazelineError(
                f"{link} is a link to a folder, in which DVC would see no change. "
                "Replace it with a folder of links to the files, as `cp -rs` makes."
            )


def find_files(folder: Path, *suffixes: str) -> list[Path]:
    """Files at any depth, in a fixed order, without the hidden ones that macOS leaves."""
    require_folder(folder)
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    )


def read_grey(path: Path) -> Image:
    """An upright 8-bit grey image. Pillow decodes it, as OpenCV fills in a truncated JPEG."""
    try:
        with Pillow.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Pillow.DecompressionBombError
            grey = np.asarray(ImageOps.exif_transpose(file).convert("F"))
    except FileNotFoundError:
        raise UnusableError("no such file") from None
    except Pillow.DecompressionBombError:
        raise UnusableError(f"over {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError):
        raise UnusableError("not a readable image") from None
    # Equalisation follows, so the stretch changes nothing but lets any bit depth fit.
    stretched = cv2.normalize(grey, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return np.asarray(stretched, np.uint8)
