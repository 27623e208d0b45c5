"""Left-right mirroring of images, gaze and landmarks, and the view in which a network sees eyes.

A network only ever sees level left eyes. Right eyes are mirrored on their way in, and the answers
are mirrored back, so nothing outside a model is mirrored. Augmentation uses the same functions.

The `mirror_` functions take NumPy arrays or torch tensors, and torch is never imported. Their
`chosen` is an (N,) mask of the same kind that says which samples to mirror. Without it, all are.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats, roll, rotation, to_angles, to_vector
from gazeline.geometry.eyeball import MIRRORED_LANDMARKS
from gazeline.geometry.patch import WIDTH_PX


def mirror_images[Array: Any](images: Array, chosen: Any = None) -> Array:
    """Mirror an (N, H, W) or (N, H, W, 3) array of patches, or an (N, C, H, W) tensor."""
    mirrored = images[:, :, ::-1] if isinstance(images, np.ndarray) else images.flip(-1)
    return cast(Array, _select(chosen, mirrored, images))


def mirror_gaze[Array: Any](gaze_deg: Array, chosen: Any = None) -> Array:
    """Mirror (N, 2) directions, which changes the sign of their yaw.

    >>> mirror_gaze(np.array([[5, 20], [5, 20]]), np.array([False, True])).tolist()
    [[5, 20], [5, -20]]
    """
    mirrored_deg = gaze_deg * _constant([1, -1], like=gaze_deg)
    return cast(Array, _select(chosen, mirrored_deg, gaze_deg))


def mirror_landmarks[Array: Any](landmarks_px: Array, chosen: Any = None) -> Array:
    """Mirror (N, 10, 2) landmarks of the grey eye patch. The iris's edge stays clockwise."""
    signs = _constant([-1, 1], like=landmarks_px)
    shift_px = _constant([WIDTH_PX - 1, 0], like=landmarks_px)
    mirrored_px = landmarks_px[:, MIRRORED_LANDMARKS] * signs + shift_px
    return cast(Array, _select(chosen, mirrored_px, landmarks_px))


@dataclass(frozen=True)
class View:
    """How N patches are mirrored and turned between the dataset's frame and the model's view."""

    is_right: NDArray[np.bool_]  # (N,): right eyes are mirrored
    roll_deg: Floats  # (N,): the clockwise turn that each patch was cut with
    toward_deg: Floats | None = None  # (N, 2): the direction that each patch was cut to face

    def gaze_to_model(self, gaze_deg: Floats) -> Floats:
        """Turn (N, 2) directions from the dataset's frame into the model's view."""
        if self.toward_deg is not None:
            vectors = np.einsum("nji,nj->ni", rotation(self.toward_deg), to_vector(gaze_deg))
            gaze_deg = to_angles(vectors)
        return mirror_gaze(roll(gaze_deg, self.roll_deg), self.is_right)

    def gaze_from_model(self, gaze_deg: Floats) -> Floats:
        """Turn (N, 2) directions from the model's view into the dataset's frame."""
        gaze_deg = roll(mirror_gaze(gaze_deg, self.is_right), -self.roll_deg)
        if self.toward_deg is None:
            return gaze_deg
        return to_angles(np.einsum("nij,nj->ni", rotation(self.toward_deg), to_vector(gaze_deg)))

    def sigma_from_model(self, sigma_deg: Floats) -> Floats:
        """Turn (N, 2) standard deviations of independent pitch and yaw to the dataset's axes."""
        swapped_share = np.sin(np.radians(self.roll_deg))[:, None] ** 2
        variance = (1 - swapped_share) * sigma_deg**2 + swapped_share * sigma_deg[:, ::-1] ** 2
        return np.asarray(np.sqrt(variance))


def _constant(values: list[int], like: Any) -> Any:
    if isinstance(like, np.ndarray):
        return np.array(values)
    # A plain copy to a GPU would first wait for all earlier work there.
    return like.new_tensor(values, device="cpu").to(like.device, non_blocking=True)


def _select(chosen: Any, mirrored: Any, original: Any) -> Any:
    """Take the chosen samples from `mirrored`, and the rest from `original`."""
    if chosen is None:
        return mirrored
    if isinstance(original, np.ndarray):
        selected = original.astype(mirrored.dtype)  # a copy
        selected[chosen] = mirrored[chosen]
        return selected
    mask = chosen.reshape([-1] + [1] * (original.ndim - 1))
    return mirrored.where(mask, original)
