"""Mirror and roll a picture of one face, and print how far its gaze is from following."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from gazeline.geometry.angles import angular_error_deg, roll
from gazeline.inference.estimator import GazeEstimator
from gazeline.media.images import read_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="a photograph of one face")
    parser.add_argument("model", nargs="?", help="a model; by default, the shipped one")
    arguments = parser.parse_args()
    estimator, image = GazeEstimator(arguments.model), read_image(arguments.picture, 3)

    def direction_deg(shown: np.ndarray) -> np.ndarray:
        face = estimator.estimate(shown)[0]
        return np.array([face.pitch_deg, face.yaw_deg], float)

    plain_deg, size_px = direction_deg(image), np.array(image.shape[1::-1])
    print(f"as it is: pitch {plain_deg[0]:.1f}°, yaw {plain_deg[1]:.1f}°")
    cases = {"mirrored": (image[:, ::-1], plain_deg * [1, -1])}
    for roll_deg in (30, -30):
        turn = cv2.getRotationMatrix2D((size_px - 1) / 2, -roll_deg, 1)
        rolled = cv2.warpAffine(image, turn, size_px)
        cases[f"rolled by {roll_deg}°"] = rolled, roll(plain_deg, roll_deg)
    for name, (shown, expected_deg) in cases.items():
        found_deg = direction_deg(shown)
        print(
            f"{name}: pitch {found_deg[0]:.1f}°, yaw {found_deg[1]:.1f}°, "
            f"off by {angular_error_deg(found_deg, expected_deg):.1f}°"
        )


if __name__ == "__main__":
    main()
