"""Tests of whole frames get their videos, simulated eyes and stand-in models here."""

from dataclasses import asdict
from fractions import Fraction

import av
import cv2
import numpy as np

from gazeline.geometry.angles import to_angles
from gazeline.geometry.camera import Camera, rotation_matrix
from gazeline.geometry.eyeball import landmarks_px
from gazeline.geometry.normalisation import Normalisation
from gazeline.geometry.patch import CENTRE_PX
from gazeline.inference.face_gaze import Eye
from gazeline.inference.runtime import OnnxModel
from gazeline.models.estimates import Estimates
from gazeline.storage.samples.sample import Source

CAMERA = Camera.guessed(1280, 720)
PATCH_GRID_PX = np.dstack(np.meshgrid(np.arange(96), np.arange(64)))


def write_video(path, images, times_s=None, *, codec="libx264", options=None, prepare=None):
    """Write a video at 25 frames a second, unless `times_s` says otherwise."""
    with av.open(str(path), "w", options=options) as video:
        stream = video.add_stream(codec, rate=25)
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.cctx.time_base = Fraction(1, 25 if times_s is None else 1000)
        if prepare:
            prepare(stream)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = number if times_s is None else round(1000 * times_s[number])
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def scene(portrait, *faces, size_px=(640, 360)):
    """Return a grey frame with the portrait's head at each (x, y, the face's height) in pixels."""
    image = np.full((size_px[1], size_px[0], 3), 140, np.uint8)
    for x_px, y_px, height_px in faces:
        half_px = round(0.7 * height_px)
        head = cv2.resize(
            portrait[423:857, 386:820], (2 * half_px,) * 2, interpolation=cv2.INTER_AREA
        )
        image[y_px - half_px : y_px + half_px, x_px - half_px : x_px + half_px] = head
    return image


def write_model(folder, name="hgn_uncertainty", *, views=4, synthetic=False, seed=0):
    """Publish a tiny untrained network. Its answers depend strongly on its input."""
    import torch  # noqa: PLC0415 (the test of the light install uses this module, and has none)

    from gazeline.models.bundle import save_model  # noqa: PLC0415
    from gazeline.models.hybrid_gaze_net import HybridGazeNet  # noqa: PLC0415

    torch.manual_seed(seed)
    network = HybridGazeNet(name, 4, 4, views)
    with torch.no_grad():
        network.train()(torch.rand(8, network.patch.channels, *network.patch.shape[:2]))
        network.kappa.fill_(0.2)
        if network.decoder:
            network.decoder.head.weight.mul_(30)
    source = asdict(Source("crops", synthetic, "nobody", "MIT"))
    facts = {"training_data": source, "more_training_data": [], "refinement": None}
    save_model(network, folder, facts)
    return folder


class IrisFinder(OnnxModel):
    """This model takes the dark of the eye for its iris, so no test hangs on a training."""

    def estimate(self, patches, view, head_deg=None):
        weights = self.darkness(patches)[..., None]
        iris_px = (weights * PATCH_GRID_PX).sum((1, 2)) / weights.sum((1, 2))
        gaze_deg = np.degrees(np.arcsin(np.clip((CENTRE_PX - iris_px) / 28, -1, 1)))[:, ::-1]
        found_px = np.array([landmarks_px(each, CENTRE_PX, 28, 14) for each in gaze_deg])
        return Estimates(gaze_deg, np.full_like(gaze_deg, 3), found_px)

    def darkness(self, patches):
        """Weigh the pixels between the lids of a real eye, and so leave out lashes and brows."""
        between_lids = np.linalg.norm((PATCH_GRID_PX - CENTRE_PX) / [26, 9], axis=-1) < 1
        return between_lids * (1 - patches / 255) ** 4


class DrawnIrisFinder(IrisFinder):
    """A drawn eye has nothing dark but its iris, so this model finds its true gaze."""

    def darkness(self, patches):
        return patches <= patches.min((1, 2), keepdims=True) + 10


def looking_eyes(target_mm, head_mm, turn=(0, 0, 0), distort=lambda side, gaze_deg: gaze_deg):
    """Return a simulated head's eyes, as a model with the error `distort` would read them."""
    rotation, eyes = rotation_matrix(turn), []
    for side, across_mm in (("left", 31.5), ("right", -31.5)):
        view = Normalisation.of(CAMERA, head_mm + across_mm * rotation[:, 0], rotation)
        gaze_deg = distort(side, to_angles(view.rotation @ (target_mm - view.centre_mm)))
        eyes.append(Eye(side, view, gaze_deg, np.array([2.0, 3.0]), np.full((10, 2), np.nan)))
    return eyes
