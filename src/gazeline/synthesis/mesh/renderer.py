"""Render one left eye on the mesh, with exact labels.

A patch is what reaches a camera's sensor, exposed but with no blur, noise or equalisation, so that
training can give it another camera each time.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats, rotation, to_angles, to_vector
from gazeline.geometry.eyeball import landmarks_px
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, PX_PER_MM, WIDTH_PX, Image
from gazeline.synthesis.globe import sphere_normal
from gazeline.synthesis.mesh.eyeball import shade_eyeball
from gazeline.synthesis.mesh.face import FaceModel
from gazeline.synthesis.mesh.lashes import draw_lashes
from gazeline.synthesis.mesh.lighting import Lighting, Room
from gazeline.synthesis.mesh.person import Person
from gazeline.synthesis.mesh.raster import FAR_MM, rasterise, vertex_normals
from gazeline.synthesis.renderer import RenderedEye
from gazeline.synthesis.shading import mix

_BLINK_SHARE = 0.03
_SCALE = 1.04  # the scans are drawn this much larger than a patch's nominal scale
_FINER = 1.5  # the face is drawn this much larger, and then shrunk to smooth its edges


@dataclass(frozen=True)
class _Canvas:
    """An image of the camera's frame, in which the ball's centre lies at `origin_px`."""

    shape: tuple[int, int]
    origin_px: Floats
    px_per_mm: float

    def finer(self) -> Self:
        """Return the same view with more pixels."""
        height, width = self.shape
        shape = (int(_FINER * height), int(_FINER * width))
        return type(self)(shape, _FINER * (self.origin_px + 0.5) - 0.5, _FINER * self.px_per_mm)

    def to_px(self, points_mm: Floats) -> Floats:
        """Project (..., 3) points into the image."""
        return np.asarray(points_mm[..., :2] * self.px_per_mm + self.origin_px)

    def pixels_mm(self) -> tuple[Floats, Floats]:
        """Return the (1, W) x of the columns and the (H, 1) y of the rows."""
        rows, columns = np.indices(self.shape, np.float32, sparse=True)
        x_px, y_px = self.origin_px.tolist()
        return (columns - x_px) / self.px_per_mm, (rows - y_px) / self.px_per_mm


@dataclass(frozen=True)
class MeshRenderer:
    """The mesh renderer, as `labelled` uses it."""

    model: FaceModel

    def random_person(self, rng: Generator) -> Person:
        """Draw a random person."""
        return Person.random(self.model, rng)

    def random_light(self, rng: Generator) -> Room:
        """Draw a random room."""
        return Room.random(rng)

    def render(
        self, person: Person, light: Room, gaze_deg: Floats, head_deg: Floats, rng: Generator
    ) -> RenderedEye:
        """Render the person's left eye, centred between its corners as a crop of a real face is."""
        # A lens that shrinks the eye also shrinks the angles at which it is seen and turns.
        magnification = person.eyewear.spectacles.magnification if person.eyewear else 1
        bending = magnification**1.3
        seen_gaze_deg, seen_head_deg = bending * gaze_deg, bending * head_deg
        head = rotation(seen_head_deg)
        gaze_in_head = head.T @ to_vector(seen_gaze_deg)
        lowered = gaze_in_head[1]  # the sine of the angle by which the eye looks down

        blink = rng.uniform(0.1, 1) if rng.uniform() < _BLINK_SHARE else 0
        skin_mm = person.posed_mm(to_angles(gaze_in_head), blink, rng) @ head.T
        centre_mm = head @ (person.centre_mm - [0, person.pitch_lever_mm * lowered, 0])
        canvas = _crop(person, skin_mm, lowered, magnification, rng)
        fine = canvas.finer()

        lighting = Lighting(light, skin_mm, self.model.triangles)
        image, depth_mm = _draw_skin(person, skin_mm, lighting, fine, rng)
        image = _draw_opening(
            image, depth_mm, person, centre_mm, seen_gaze_deg, lighting, fine, rng
        )
        pitch_in_head_deg = seen_gaze_deg[0] - seen_head_deg[0]
        to_px = head[:2] * fine.px_per_mm
        image *= 1 - draw_lashes(
            person, fine.to_px(skin_mm), to_px, pitch_in_head_deg, blink, fine.shape
        )
        image = _shrink(image)
        if person.eyewear:
            x_mm, y_mm = replace(canvas, origin_px=canvas.to_px(centre_mm)).pixels_mm()
            behind_centre_mm = _shrink(depth_mm) - float(centre_mm[2])
            image = person.eyewear.draw(image, behind_centre_mm, x_mm, y_mm, head, rng)

        # The labels keep the true gaze, so the radius takes up the lens's bending.
        radius_px = bending * person.radius_mm * canvas.px_per_mm
        iris_radius_px = person.iris_radius_mm * canvas.px_per_mm
        labels_px = landmarks_px(gaze_deg, canvas.to_px(centre_mm), radius_px, iris_radius_px)
        return RenderedEye(_expose(image, rng), labels_px, radius_px)


def _crop(
    person: Person, skin_mm: Floats, lowered: float, magnification: float, rng: Generator
) -> _Canvas:
    """Centre the patch between the corners, as a face landmarker would find them."""
    middle_mm = skin_mm[person.model.corners, :2].mean(axis=0) + rng.normal([-0.3, -0.2], 0.6)
    middle_mm[1] += person.crop_follow_mm * lowered
    px_per_mm = _SCALE * PX_PER_MM * magnification
    return _Canvas((HEIGHT_PX, WIDTH_PX), CENTRE_PX - middle_mm * px_per_mm, px_per_mm)


def _draw_skin(
    person: Person, skin_mm: Floats, lighting: Lighting, canvas: _Canvas, rng: Generator
) -> tuple[Floats, Floats]:
    """Return the lit skin before a plain background, and its depth."""
    model, shades = person.model, person.shades
    light = lighting.at(skin_mm, vertex_normals(skin_mm, model.triangles))
    vertices = np.column_stack(
        [canvas.to_px(skin_mm), skin_mm[:, 2], model.mean_mm[:, :2], model.from_margin_mm, *light]
    )
    depth_mm, x_mm, y_mm, from_margin_mm, diffuse, gloss = rasterise(
        vertices, model.triangles, *canvas.shape
    )
    scattered = cv2.GaussianBlur(diffuse, (0, 0), rng.uniform(0.5, 2.5))  # under the skin
    shade, glossiness = person.textures.look_up(x_mm, y_mm, from_margin_mm)
    image = shades.skin * shade * (scattered + lighting.room.bounce)
    image += shades.oiliness * glossiness * gloss
    image[depth_mm == FAR_MM] = 0.6 * rng.uniform() ** 2
    return image, depth_mm


def _draw_opening(
    image: Floats,
    depth_mm: Floats,
    person: Person,
    centre_mm: Floats,
    gaze_deg: Floats,
    lighting: Lighting,
    canvas: _Canvas,
    rng: Generator,
) -> Floats:
    """Return `image` with the eye drawn wherever the ball lies before the skin."""
    x_mm, y_mm = canvas.pixels_mm()
    height_squared = person.ball_mm**2 - x_mm**2 - y_mm**2
    is_open = (height_squared > 0) & (depth_mm > -np.sqrt(np.abs(height_squared)))
    rows, columns = np.nonzero(is_open)
    normals = sphere_normal(x_mm[0, columns], y_mm[rows, 0], person.ball_mm).T.astype(float)
    ball_mm = person.ball_mm * normals

    diffuse, _ = lighting.at(ball_mm, normals)
    lids = (~is_open).astype(np.float32)
    # The lids keep light from the parts of the ball that are near them, and most from under the
    # upper lid. Each box reaches further up than down.
    near_lids = cv2.blur(lids, (15, 9), anchor=(7, 6))[is_open]
    under_upper_lid = cv2.blur(lids, (9, 25), anchor=(4, 22))[is_open]
    light = (lighting.room.bounce + diffuse) * (1 - rng.uniform(0.3, 0.9) * near_lids)
    light *= 1.15 - rng.uniform(0, 0.8) * under_upper_lid**2

    from_centre_mm = (ball_mm - centre_mm).T
    shade = shade_eyeball(
        person, lighting.room, from_centre_mm[0], from_centre_mm[1], gaze_deg, rng
    )
    image = image.copy()
    image[is_open] = light * shade

    # Tears and the lids' wet margins soften the edge of the opening.
    lid_share = np.asarray(cv2.blur(lids, (5, 5)), np.float32)
    softened = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2)), np.float32)
    return mix(image, softened, np.minimum(6 * lid_share * (1 - lid_share), 1))


def _shrink(fine: Floats) -> Floats:
    return np.asarray(cv2.resize(fine, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_AREA))


def _expose(image: Floats, rng: Generator) -> Image:
    """Turn light into bytes, with a camera's gamma and automatic exposure."""
    encoded = np.maximum(image, 0) ** rng.uniform(0.42, 0.7)
    exposed = encoded * (rng.uniform(130, 190) / np.percentile(encoded[::4, ::4], 75))
    return np.asarray(exposed.clip(0, 255), np.uint8)
