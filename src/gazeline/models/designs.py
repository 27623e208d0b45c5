"""The first paper's seven models and the second's two, as the parts that each has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Design:
    synthetic: bool = True
    landmarks: bool = True
    radius: bool = True
    geometry: bool = False  # gaze is computed from the landmarks and radius, and not regressed
    uncertainty: bool = False
    angular_loss: bool = False


DESIGNS = {
    "baseline": Design(synthetic=False, landmarks=False, radius=False),
    "baseline_synthetic": Design(landmarks=False, radius=False),
    "mtl": Design(),
    "mtl_no_radius": Design(radius=False),
    "mtl_no_landmarks": Design(landmarks=False),
    "hgn": Design(geometry=True),
    "hgn_uncertainty": Design(geometry=True, uncertainty=True),
    "initnet": Design(synthetic=False, landmarks=False, radius=False, angular_loss=True),
    "face_resnet": Design(synthetic=False, landmarks=False, radius=False),
}
