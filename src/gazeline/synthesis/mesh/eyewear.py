"""Give spectacles the parts that a turned head shows: the lens's edge, a nose pad and an arm.

The rim and the bridge are the analytic renderer's. Lengths are in the lens's frame, which is the
head's, turned a little so that the lens wraps round the face.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats, rotation
from gazeline.geometry.patch import HEIGHT_PX, WIDTH_PX
from gazeline.synthesis.shading import bump, inside, mix, mottle, smooth_noise
from gazeline.synthesis.spectacles import Spectacles

_RIMLESS_SHARE = 0.25
_STREAKED_SHARE = 0.3  # of lenses mirror upright things, such as windows and doors
_ARM_MM = 60  # of its length can be in a patch
_PAD_RADIUS_MM = 1.8
_SINK_MM = 3  # a part still shows this far under the skin, since no frame is fitted to its face


@dataclass(frozen=True)
class Eyewear:
    """One person's spectacles."""

    spectacles: Spectacles
    wrap_deg: float  # how far the lens's outer side is turned back
    edge_mm: float  # the width of the lens's ground edge, which scatters light
    edge_shade: float
    hinge_y_mm: float
    arm_radius_mm: float
    mount_mm: float  # how far the metal that holds a rimless lens reaches into it
    pad_shade: float
    streaks: float  # the brightness of what the lens mirrors

    @classmethod
    def random(cls, rng: Generator) -> Self:
        """Draw a random pair."""
        uniform = rng.uniform
        spectacles = replace(Spectacles.random(rng), half_height_mm=uniform(14, 22))
        mount_mm = 0.0
        if uniform() < _RIMLESS_SHARE:
            spectacles = replace(spectacles, rim_mm=uniform(0.1, 0.4), shade=uniform(0.2, 0.8))
            mount_mm = uniform(3, 6)
        return cls(
            spectacles=spectacles,
            wrap_deg=uniform(2, 10),
            edge_mm=uniform(0.5, 2),
            edge_shade=0.4 * uniform() ** 3,
            hinge_y_mm=spectacles.drop_mm - uniform(2, 10),
            arm_radius_mm=uniform(0.5, 1) + spectacles.rim_mm,
            mount_mm=mount_mm,
            pad_shade=0.6 * uniform() ** 2,
            streaks=0.15 * uniform() ** 2 if uniform() < _STREAKED_SHARE else 0.0,
        )

    def draw(
        self,
        image: Floats,
        depth_mm: Floats,
        x_mm: Floats,
        y_mm: Floats,
        head: Floats,
        rng: Generator,
    ) -> Floats:
        """Return the patch behind these spectacles.

        The skin's depth and the pixels' x and y are in the camera's frame, from the eye's centre.
        """
        spectacles, uniform = self.spectacles, rng.uniform
        axes = head @ rotation([0, -self.wrap_deg])
        front_mm = -spectacles.forward_mm
        inner_mm, outer_mm = 1 - spectacles.half_width_mm, 1 + spectacles.half_width_mm
        # The lens turns about its inner edge, which stays on the nose.
        pivot_mm = np.array([inner_mm, 0, front_mm])
        shift_mm = (head @ pivot_mm - axes @ pivot_mm).tolist()
        x_mm, y_mm, depth_mm = x_mm - shift_mm[0], y_mm - shift_mm[1], depth_mm - shift_mm[2]

        def rod(start_mm: list[float], end_mm: list[float], radius_mm: float) -> Floats:
            return _rod(x_mm, y_mm, depth_mm, axes @ start_mm, axes @ end_mm, radius_mm)

        pad_top_mm = [inner_mm + 1, spectacles.drop_mm - 1, front_mm + 3]
        pad_foot_mm = [inner_mm + 3, spectacles.drop_mm + 8, front_mm + 4]
        image = mix(image, self.pad_shade, 0.7 * rod(pad_top_mm, pad_foot_mm, _PAD_RADIUS_MM))
        hinge_mm = [outer_mm + 1, self.hinge_y_mm, front_mm]
        ear_mm = [outer_mm + 20, self.hinge_y_mm, front_mm + _ARM_MM]
        image = mix(image, spectacles.shade, rod(hinge_mm, ear_mm, self.arm_radius_mm))

        on_lens_mm = spectacles.on_lens_mm(x_mm, y_mm, axes)
        edge = self.edge_shade * bump(on_lens_mm - spectacles.rim_mm, self.edge_mm)
        veil = inside(mottle(rng, int(rng.choice([16, 32, 64]))) - uniform(-0.5, 1.5), 1)
        streaks = inside(smooth_noise(rng, (HEIGHT_PX, WIDTH_PX), (2, 12)), 1)
        mirrored = 0.2 * uniform() ** 3 * veil + self.streaks * streaks
        image = image + (edge + mirrored) * inside(on_lens_mm)
        image = spectacles.draw(image, x_mm, y_mm, axes, rng)

        if self.mount_mm:
            metal = 0.5 + 0.4 * mottle(rng, 3).clip(-1, 1)
            for edge_mm, inward in ((inner_mm, 1), (outer_mm, -1)):
                start_mm = [edge_mm - 2 * inward, self.hinge_y_mm, front_mm]
                end_mm = [edge_mm + self.mount_mm * inward, self.hinge_y_mm, front_mm]
                image = mix(image, metal, rod(start_mm, end_mm, 0.9))
        return image


def _rod(
    x_mm: Floats, y_mm: Floats, depth_mm: Floats, start_mm: Floats, end_mm: Floats, radius_mm: float
) -> Floats:
    """Return how much of each pixel a rod with round ends covers, where no skin hides it."""
    start_x, start_y, start_z = start_mm.tolist()
    step_x, step_y, step_z = (end_mm - start_mm).tolist()
    x_mm, y_mm = x_mm - start_x, y_mm - start_y
    along = np.clip((x_mm * step_x + y_mm * step_y) / (step_x**2 + step_y**2 + 1e-6), 0, 1)
    from_axis_mm = np.hypot(x_mm - along * step_x, y_mm - along * step_y)
    is_seen = start_z + along * step_z < depth_mm + _SINK_MM
    return np.asarray(inside(radius_mm - from_axis_mm) * is_seen)
