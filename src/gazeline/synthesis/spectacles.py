"""Draw spectacles: a rim in front of the eye, its shadow and shine, and reflections on the lens."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.synthesis.shading import bump, inside, mix, mottle, on_plane


@dataclass(frozen=True)
class Spectacles:
    """The lens and frame in front of one eye."""

    half_width_mm: float
    half_height_mm: float
    drop_mm: float  # how far the lens has slid below the eye
    forward_mm: float  # from the eyeball's centre
    rim_mm: float
    shade: float
    shine: float
    magnification: float  # most lenses are for short sight, and shrink the eye

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Draw a random pair, with a wire or a plastic frame."""
        uniform = rng.uniform
        is_wire = uniform() < 0.6
        return cls(
            half_width_mm=uniform(22, 29),
            half_height_mm=uniform(11, 18),
            drop_mm=uniform(0, 8),
            forward_mm=uniform(19, 27),
            rim_mm=uniform(0.2, 0.6) if is_wire else uniform(0.7, 2),
            shade=0.5 * uniform() ** 3,
            shine=uniform(0.2, 1) if is_wire else uniform(0, 0.3),
            magnification=1.02 - 0.16 * uniform() ** 1.5,
        )

    def on_lens_mm(self, x_mm: Floats, y_mm: Floats, head: Floats) -> Floats:
        """Return about how far inside the lens's edge, which is a superellipse, each pixel lies."""
        x, y = on_plane(x_mm, y_mm, head, self.forward_mm)
        across, down = (x - 1) / self.half_width_mm, (y - self.drop_mm) / self.half_height_mm
        from_middle = np.cbrt(np.abs(across) ** 3 + np.abs(down) ** 3)
        return np.asarray((1 - from_middle) * self.half_height_mm)

    def draw(
        self, image: Floats, x_mm: Floats, y_mm: Floats, head: Floats, rng: np.random.Generator
    ) -> Floats:
        """Return `image` with the spectacles over it. `head` is the head's (3, 3) rotation."""
        _, y = on_plane(x_mm, y_mm, head, self.forward_mm)
        on_lens_mm = self.on_lens_mm(x_mm, y_mm, head)
        reflection = inside(mottle(rng, 16) - 1.3, 0.4) * rng.uniform(0, 0.6) ** 3
        image = image * (1 - 0.15 * bump(on_lens_mm - 2.5, 1.5)) + reflection * inside(on_lens_mm)
        bridge = inside(self.rim_mm - np.abs(y + 2 - self.drop_mm / 2)) * inside(-on_lens_mm)
        image = mix(image, self.shade, inside(self.rim_mm - np.abs(on_lens_mm)))
        image = mix(image, self.shade, bridge)
        shine = self.shine * np.clip(0.6 + 0.5 * mottle(rng, 12), 0, 1)
        return np.asarray(image + shine * bump(on_lens_mm - self.rim_mm, 0.35))
