"""Build a folder of simulated recordings: Columbia Gaze's real eyes, pasted on one face.

Columbia photographed each person looking in known directions. A video shows some of those
photographs in turn, and its targets are where the directions meet a screen. The directions lie
around the camera, so the camera stands at the middle of this screen.
"""

import argparse
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import polars as pl

from gazeline.datasets.readers.columbia import read_corners
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.search import only_face
from gazeline.geometry.angles import Floats
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import Image
from gazeline.geometry.screen import point_px
from gazeline.media.images import read_image
from gazeline.media.recordings import targets_path
from gazeline.media.screen_setup import place_screen, stated_pose
from gazeline.storage.tables.columns import PIXELS, SCREEN, SCREEN_MM

# These are the first of the people who did not serve to choose the shipped model's settings.
PEOPLE = ["0001", "0003", "0004", "0005", "0006", "0009", "0010", "0011", "0012", "0014", "0015"]
SPOILT = "0005"  # who looks at the targets in another order than the one in which they are shown
CAMERA_AT_MM = (265, 149)

_SCREEN_PX, _SCREEN_MM = (1920, 1080), (530, 298)
_FRAME_PX = (640, 480)
_DISTANCE_MM = 600
_EYE_DISTANCE_MM = 63
_DIRECTIONS_DEG = list(itertools.product((-10, 0, 10), (-15, -5, 5, 15)))  # pitch and yaw
_RATE_HZ = 10
_FRAMES_PER_TARGET = 12
_REACTION_FRAMES = 2
_SWAY_PX = 1.5
_NOISE_LEVELS = 3  # the camera's standard deviation, of 255
_SUPERSAMPLING = 3  # faces are composed larger than the frame, and then scaled down


def build(data: Path, folder: Path, count: int = 10, step: int = 1) -> None:
    """Write the videos and targets of `count` people, from columbia/ and faces/ in `data`.

    Only one frame in every `step` is drawn, which lowers the videos' rate.
    """
    host = _host_face(data / "faces")
    corners_px = read_corners(data / "columbia")
    folder.mkdir(parents=True, exist_ok=True)
    for person in PEOPLE[:count]:
        rng = np.random.default_rng(int(person))
        shown_deg = rng.permutation(_DIRECTIONS_DEG)
        looked_deg = rng.permutation(shown_deg) if person == SPOILT else shown_deg
        faces = []
        for pitch_deg, yaw_deg in looked_deg:
            name = f"{person}_2m_0P_{pitch_deg}V_{-yaw_deg}H"
            band = np.array(cv2.imread(str(data / "columbia" / person / f"{name}.jpg"), 0))
            faces.append(_paste(band, corners_px[name].mean(axis=1), host))
        video = folder / f"p{person}.mp4"
        _write_video(video, _frames(faces, rng, step), Fraction(_RATE_HZ, step))
        _targets(shown_deg).write_csv(targets_path(video))


def _to_canvas(image: Image, eyes_px: Floats, border: int = cv2.BORDER_REPLICATE) -> Floats:
    """Turn, scale and move an image so that its (2, 2) eyes lie level about the canvas's middle."""
    focal_px = Camera.guessed(*_FRAME_PX).matrix[0, 0]
    half_px = _SUPERSAMPLING * focal_px * _EYE_DISTANCE_MM / _DISTANCE_MM / 2
    size_px = _SUPERSAMPLING * np.array(_FRAME_PX)
    wanted_px = (size_px - 1) / 2 + [[-half_px, 0], [half_px, 0]]
    transform, _ = cv2.estimateAffinePartial2D(eyes_px, wanted_px)
    return cv2.warpAffine(image.astype(np.float32), transform, size_px, borderMode=border)


def _host_face(faces: Path) -> Floats:
    """Return the portrait in grey, with one half mirrored so that the head faces the camera."""
    portrait = read_image(faces / "portrait.jpg", 3)
    mesh = only_face(Landmarker(faces / "face_landmarker.task"), portrait)
    eyes_px = mesh.corners_px[:4].reshape(2, 2, 2).mean(axis=1)
    canvas = _to_canvas(cv2.cvtColor(portrait, cv2.COLOR_RGB2GRAY), eyes_px)
    half = canvas[:, canvas.shape[1] // 2 :]
    return np.hstack([half[:, ::-1], half])


def _paste(band: Image, eyes_px: Floats, host: Floats) -> Floats:
    """Return a frame of the host with the eyes of a band, whose skin is made as light as hers."""
    height_px, width_px = band.shape
    mask = np.zeros(band.shape, np.float32)
    mask[height_px // 10 : -height_px // 5, width_px // 10 : -width_px // 10] = 1
    mask = _to_canvas(cv2.GaussianBlur(mask, (0, 0), 5), eyes_px, cv2.BORDER_CONSTANT)
    eyes = _to_canvas(band, eyes_px)
    is_seam = (mask > 0.1) & (mask < 0.9)
    host = host * np.median(eyes[is_seam]) / np.median(host[is_seam])
    return cv2.resize(mask * eyes + (1 - mask) * host, _FRAME_PX, interpolation=cv2.INTER_AREA)


def _frames(faces: list[Floats], rng: np.random.Generator, step: int) -> Iterator[Image]:
    """Yield each face for the time of one target, a little late, with sway and noise."""
    for number in range(0, len(faces) * _FRAMES_PER_TARGET, step):
        face = faces[max(number - _REACTION_FRAMES, 0) // _FRAMES_PER_TARGET]
        sway_px = _SWAY_PX * np.sin(np.array([1.3, 0.7]) * number / _RATE_HZ)
        shift = np.column_stack([np.eye(2), sway_px])
        moved = cv2.warpAffine(face, shift, _FRAME_PX, borderMode=cv2.BORDER_REPLICATE)
        noisy = moved + _NOISE_LEVELS * rng.standard_normal(moved.shape, np.float32)
        yield noisy.round().clip(0, 255).astype(np.uint8)


def _write_video(path: Path, frames: Iterator[Image], rate_hz: Fraction) -> None:
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", rate_hz, {"preset": "veryfast", "crf": "20"})
        stream.cctx.width, stream.cctx.height = _FRAME_PX
        stream.cctx.thread_count = 1  # the encoder's result depends on its number of threads
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        video.mux(stream.encode())


def _targets(shown_deg: Floats) -> pl.DataFrame:
    screen = place_screen(_SCREEN_PX, _SCREEN_MM, stated_pose(CAMERA_AT_MM, None))
    points_px = point_px(screen.projection(np.array([0, 0, _DISTANCE_MM])), shown_deg)
    times_s = np.arange(len(points_px) + 1) * _FRAMES_PER_TARGET / _RATE_HZ
    columns = {"time_s": times_s[:-1], "end_s": times_s[1:]}
    columns |= dict(zip(PIXELS, points_px.round().T, strict=True))
    sizes = dict(zip(SCREEN + SCREEN_MM, _SCREEN_PX + _SCREEN_MM, strict=True))
    return pl.DataFrame(columns).with_columns(**sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds columbia/ and faces/")
    parser.add_argument("folder", type=Path, help="where to write the recordings")
    parser.add_argument("--people", type=int, default=10, choices=range(1, len(PEOPLE) + 1))
    parser.add_argument("--step", type=int, default=1, help="keep one frame in so many")
    arguments = parser.parse_args()
    build(arguments.data, arguments.folder, arguments.people, arguments.step)


if __name__ == "__main__":
    main()
