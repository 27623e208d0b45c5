"""Render groups of four eyes of one person from ICT-FaceKit's mesh, into one .npz file."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from face import FACE_X_MM, FACE_Y_MM, LID_DEG, LID_MM, FaceModel, Person
from numpy.random import Generator
from raster import illuminate, rasterise, shadow_maps, vertex_normals

from gazeline.geometry.angles import Floats, rotation, to_angles, to_vector
from gazeline.geometry.eyeball import landmarks_px
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, PX_PER_MM, WIDTH_PX
from gazeline.synthesis import renderer
from gazeline.synthesis.globe import _CORNEA_RADIUS_MM, _refract, _sphere_normal
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.synthesis.shading import bump, inside, mix, mottle
from gazeline.synthesis.spectacles import Spectacles

GROUP = 4
_FINE = 1.5  # pixels drawn along each pixel of the patch
_SHAPE = (int(_FINE * HEIGHT_PX), int(_FINE * WIDTH_PX))
_SKY_DEG = np.array([[55, 0], [20, 55], [20, -55], [0, 0], [-40, 0]])


@dataclass(frozen=True)
class Room:
    """A key lamp, and five more that stand for the walls, ceiling and floor."""

    lamps: Floats
    powers: Floats
    bounce: float  # the light that reaches into every shadow

    @classmethod
    def random(cls, rng: Generator) -> Self:
        key_deg = rng.normal([15, 0], [22, 35]).clip(-75, 75)
        sky_deg = _SKY_DEG + rng.uniform(-15, 15, _SKY_DEG.shape)
        sky = rng.uniform(0.15, 1, len(_SKY_DEG)) ** 2 * [2, 1, 1, 1, 0.5]
        key = rng.uniform(0, 0.75)
        powers = np.append(key, (1 - key) * sky / sky.sum())
        return cls(rotation(np.vstack([key_deg, sky_deg])).copy(), powers, rng.uniform(0.04, 0.3))


def render(
    person: Person,
    spectacles: Spectacles | None,
    room: Room,
    gaze_deg: Floats,
    head_deg: Floats,
    rng: Generator,
) -> dict[str, Floats]:
    """One patch, before the camera's blur and noise, with its labels."""
    # A lens that shrinks the eye also shrinks the angles at which it is seen and turns.
    magnification = spectacles.magnification if spectacles else 1
    bending, labels = magnification**1.3, {"gaze": gaze_deg, "head": head_deg}
    gaze_deg, head_deg = bending * gaze_deg, bending * head_deg
    model, head = person.model, rotation(head_deg)
    blink = rng.uniform(0.1, 1) if rng.uniform() < 0.03 else 0
    in_head = head.T @ to_vector(gaze_deg)
    points_mm = person.posed_mm(to_angles(in_head), blink, rng) @ head.T
    px_per_mm = 1.04 * PX_PER_MM * magnification
    middle_mm = points_mm[model.corners, :2].mean(0) + rng.normal([-0.3, -0.2], 0.6)
    middle_mm[1] += person.crop_follow_mm * in_head[1]  # detected corners follow the lids
    origin_px = CENTRE_PX - middle_mm * px_per_mm
    fine_origin_px, fine_px_per_mm = _FINE * (origin_px + 0.5) - 0.5, _FINE * px_per_mm
    points_px = points_mm[:, :2] * fine_px_per_mm + fine_origin_px

    shadows = shadow_maps(points_mm, model.triangles, room.lamps)
    normals = vertex_normals(points_mm, model.triangles)
    light = illuminate(points_mm, normals, room.lamps, room.powers, shadows)
    attributes = [points_px, points_mm[:, 2], model.mean_mm[:, :2], model.from_margin_mm, light.T]
    depth_mm, *surface = rasterise(np.column_stack(attributes), model.triangles, *_SHAPE)
    surface[3] = cv2.GaussianBlur(surface[3], (0, 0), rng.uniform(0.5, 2.5))  # skin scatters light
    image = _draw_skin(person, room, *surface)
    image[depth_mm > 100] = 0.6 * rng.uniform() ** 2

    rows, columns = np.indices(_SHAPE, np.float32, sparse=True)
    x_mm = (columns - float(fine_origin_px[0])) / fine_px_per_mm
    y_mm = (rows - float(fine_origin_px[1])) / fine_px_per_mm
    squared = person.ball_mm**2 - x_mm**2 - y_mm**2
    rows, columns = np.nonzero((squared > 0) & (depth_mm > -np.sqrt(np.abs(squared))))
    normals = _sphere_normal(x_mm[0, columns], y_mm[rows, 0], person.ball_mm).T.astype(float, "C")
    ball_mm, centre_mm = (
        person.ball_mm * normals,
        head @ (person.centre_mm - [0, person.lever_mm * in_head[1], 0]),
    )
    lit = room.bounce + illuminate(ball_mm, normals, room.lamps, room.powers, shadows)[0]
    # The lids keep light from the parts of the ball that are near them.
    lids = np.ones(_SHAPE, np.float32)
    lids[rows, columns] = 0
    lit *= 1 - rng.uniform(0.3, 0.9) * cv2.blur(lids, (15, 9), anchor=(7, 6))[rows, columns]
    lit *= 1.15 - rng.uniform(0, 0.8) * cv2.blur(lids, (9, 25), anchor=(4, 22))[rows, columns] ** 2
    image[rows, columns] = _draw_eye(person, room, (ball_mm - centre_mm).T, gaze_deg, lit, rng)
    # Tears and the lids' wet margins soften the edge of the opening.
    near = cv2.blur(lids, (5, 5))
    softened = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2))
    image = mix(image, softened, np.minimum(6 * near * (1 - near), 1))
    image *= 1 - _draw_lashes(person, points_px, head * fine_px_per_mm, gaze_deg - head_deg, blink)

    image = cv2.resize(image, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_AREA)
    centre_px = origin_px + centre_mm[:2] * px_per_mm
    if spectacles:
        rows, columns = np.indices(image.shape, np.float32)
        x_mm, y_mm = (columns - centre_px[0]) / px_per_mm, (rows - centre_px[1]) / px_per_mm
        veil = inside(mottle(rng, int(rng.choice([16, 32, 64]))) - rng.uniform(-0.5, 1.5), 1)
        image = spectacles.draw(image + 0.2 * rng.uniform() ** 3 * veil, x_mm, y_mm, head, rng)
    encoded = np.maximum(image, 0) ** rng.uniform(0.42, 0.7)
    exposed = encoded * (rng.uniform(130, 190) / np.percentile(encoded[::4, ::4], 75))
    radius_px = bending * person.radius_mm * px_per_mm
    return labels | {
        "patch": exposed.clip(0, 255).astype(np.uint8),
        "lm": landmarks_px(labels["gaze"], centre_px, radius_px, person.iris_mm * px_per_mm),
        "radius": radius_px,
    }


def _draw_skin(
    person: Person, room: Room, x: Floats, y: Floats, apart: Floats, diffuse: Floats, gloss: Floats
) -> Floats:
    """From where each pixel lies on the mean face, in millimetres, and its light."""

    def look_up(texture: Floats, *places: tuple[Floats, Floats]) -> Floats:
        maps = [
            (at - float(axis.flat[0])) / float(axis.flat[1] - axis.flat[0]) for at, axis in places
        ]
        return cv2.remap(texture, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    angle_deg = cv2.phase(x, 1.6 * (y - 2), angleInDegrees=True)
    texture = look_up(person.face_texture, (x, FACE_X_MM), (y, FACE_Y_MM))
    texture *= look_up(person.lid_texture, (angle_deg, LID_DEG), (apart, LID_MM))
    matte = person.skin_shade * texture[..., 0] * (diffuse + room.bounce)
    return matte + person.oiliness * texture[..., 1] * gloss


def _draw_eye(
    person: Person, room: Room, points_mm: Floats, gaze_deg: Floats, lit: Floats, rng: Generator
) -> Floats:
    """The sclera, and the iris behind a refracting cornea, at (3, N) points from the centre."""
    axes, uniform = rotation(gaze_deg), rng.uniform
    dome_mm = np.sqrt(_CORNEA_RADIUS_MM**2 - person.iris_mm**2)
    x_mm, y_mm = points_mm[:2] + (person.radius_mm - dome_mm) * axes[:2, 2:]
    normal = _sphere_normal(x_mm, y_mm, _CORNEA_RADIUS_MM)
    hit_mm, ray = axes.T @ normal * _CORNEA_RADIUS_MM, axes.T @ _refract(normal)
    above_mm = -dome_mm - hit_mm[2]
    on_cornea = inside(above_mm, uniform(0.5, 1.4))
    on_cornea *= inside(_CORNEA_RADIUS_MM - np.hypot(x_mm, y_mm))
    across_mm, down_mm = hit_mm[:2] + ray[:2] * (above_mm + 0.4) / np.maximum(ray[2], 0.1)
    iris = 1 + 0.12 * np.sin(17 * np.arctan2(down_mm, across_mm) + 2 * across_mm)
    iris *= 1 - uniform(0.2, 0.7) * bump(np.hypot(across_mm, down_mm) - person.iris_mm, 1.2)
    pupil_mm = np.hypot(across_mm + rng.normal(0.15, 0.15), down_mm + rng.normal(0, 0.15))
    iris = mix(person.iris_shade * iris, 0.008, inside(uniform(1.3, 3.2) - pupil_mm))
    sclera = person.sclera_shade * (1 - uniform(0, 0.5) * inside(np.abs(points_mm[0]) - 10, 6))

    mirrored = -2 * normal[2] * normal - [[0], [0], [1]]
    reflection = uniform(0, 0.025) * (1 + np.sin(rng.normal(0, 3, 3) @ mirrored + uniform(0, 7)))
    for source in (-room.lamps[0, :, 2], to_vector(gaze_deg + rng.normal(0, 25, 2))):
        size = uniform(0.06, 0.35)
        apart = np.abs(mirrored - source[:, None]).max(0)
        reflection += 0.025 * uniform() ** 3 / size**2 * inside(size - apart, 0.1)
    return lit * mix(sclera, iris + reflection, on_cornea)


def _draw_lashes(
    person: Person, points_px: Floats, to_px: Floats, turn_deg: Floats, blink: float
) -> Floats:
    """How much of each pixel the lashes hide. The upper ones swing with the lid."""
    rng, model = np.random.default_rng(person.lash_seed), person.model
    line_px = model.lash_line @ points_px.astype(np.float32)
    line_deg = model.lash_line_deg
    canvas = np.zeros((2 * _SHAPE[0], 2 * _SHAPE[1]), np.uint8)
    upper = (215, 358, 150, 1, 0.15 - person.lash_lift - turn_deg[0] / 60 + blink, -0.45)
    for first_deg, last_deg, count, share, down, curl in (upper, (5, 135, 30, 0.4, 0.6, 0.3)):
        at_deg = rng.uniform(first_deg, last_deg, count)
        roots_px = np.column_stack([np.interp(at_deg, line_deg, axis) for axis in line_px.T])
        direction = rng.normal([0.15, down, -0.9], 0.13, (count, 3))
        direction[:, 0] += 0.45 * np.cos(np.radians(at_deg))
        along = np.linspace(0, 1, 4)[:, None, None] * rng.uniform(0.4, 1, (count, 1))
        reach_mm = share * person.lash_mm * along * (direction + along * [0, curl, 0.2])
        lines_px = (roots_px + reach_mm @ to_px[:2].T).swapaxes(0, 1)
        lines_px = np.rint(2 * lines_px + 0.5).astype(np.int32, "C")
        cv2.polylines(canvas, lines_px, isClosed=False, color=220 * share)
    reduced = cv2.resize(canvas, _SHAPE[::-1], interpolation=cv2.INTER_AREA)
    return reduced * np.float32(person.lash_darkness / 255)


def render_group(model: FaceModel, rng: Generator) -> list[dict[str, Floats]]:
    """Half of the groups are one sitting, and the rest change the head's pose and the light."""
    person = Person(model, rng)
    spectacles = None
    if rng.uniform() < 0.3:
        spectacles = replace(Spectacles.random(rng), half_height_mm=rng.uniform(14, 22))
    is_one_sitting, eyes = rng.uniform() < 0.5, []
    for number in range(GROUP):
        if number == 0 or not is_one_sitting:
            room, head_deg = Room.random(rng), rng.normal(0, [12, 20]).clip([-32, -45], [32, 45])
        gaze_deg = rng.normal([0.6, 0.5] * head_deg - [2, 0], [13, 16])
        gaze_deg = head_deg + (gaze_deg - head_deg).clip([-38, -48], [28, 48])
        eyes.append(render(person, spectacles, room, gaze_deg, head_deg, rng))
    return eyes


def analytic_group(rng: Generator) -> list[dict[str, Floats]]:
    """The same from the package's analytic renderer, for comparison."""
    look, eyes = Look.random(rng), []
    for _ in range(GROUP):
        head_deg = rng.uniform([-25, -38], [25, 38])
        gaze_deg = 0.55 * head_deg + rng.normal(0, [12, 15])
        openness = rng.uniform(0, 0.8) if rng.uniform() < 0.03 else rng.uniform(0.85, 1.1)
        pose = Pose(gaze_deg, head_deg, openness, rng.normal(0, 0.7, 2))
        eye = renderer.render(look, pose, Light.random(rng), rng)
        labels = {"gaze": gaze_deg, "head": head_deg, "lm": eye.landmarks_px}
        eyes.append(labels | {"patch": eye.patch, "radius": eye.radius_px})
    return eyes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path, help="left-eye-region.npz")
    parser.add_argument("output", type=Path)
    parser.add_argument("--people", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--analytic", action="store_true", help="do without the mesh")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    model, eyes = FaceModel(options.mesh), []
    for number in range(options.people):
        rng = np.random.default_rng([options.seed, number])
        eyes += analytic_group(rng) if options.analytic else render_group(model, rng)
    np.savez(options.output, **{key: np.array([eye[key] for eye in eyes]) for key in eyes[0]})


if __name__ == "__main__":
    main()
