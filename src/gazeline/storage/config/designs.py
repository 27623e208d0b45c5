"""The built-in models: each one's name, its label in reports, its patch and its parts.

The first seven are the ablation of the HybridGazeNet paper. The last two are the networks whose
predictions the refinement paper corrects. The table lives here since the params' schema needs it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Design:
    """One built-in model. With the defaults, it is a ResNet-18 that regresses gaze."""

    label: str
    patch: str = "eye"  # a key of `geometry.patch.PATCHES`
    synthetic: bool = False  # it is pretrained on synthetic eyes, which also join each batch
    landmarks: bool = False  # it has a decoder for landmark heatmaps
    radius: bool = False  # it has a head for the eyeball's radius
    geometry: bool = False  # gaze is computed from the landmarks and radius, and not regressed
    uncertainty: bool = False  # it has a head for the scale of its error
    angular_loss: bool = False  # its loss is the angular error, and not one on each axis


DESIGNS = {
    "baseline": Design("Baseline"),
    "baseline_synthetic": Design("Baseline + synthetic", synthetic=True),
    "mtl": Design("MTL", synthetic=True, landmarks=True, radius=True),
    "mtl_no_radius": Design("MTL without radius", synthetic=True, landmarks=True),
    "mtl_no_landmarks": Design("MTL without landmarks", synthetic=True, radius=True),
    "hgn": Design("HGN", synthetic=True, landmarks=True, radius=True, geometry=True),
    "hgn_uncertainty": Design(
        "HGN + uncertainty",
        synthetic=True,
        landmarks=True,
        radius=True,
        geometry=True,
        uncertainty=True,
    ),
    "initnet": Design("InitNet", patch="colour_eye", angular_loss=True),
    "face_resnet": Design("Full-face ResNet", patch="face"),
}
