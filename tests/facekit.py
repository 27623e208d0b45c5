"""Write folders like ICT-FaceKit's `FaceXModel`: a made-up one, and one with the scanned eye."""

import shutil

import numpy as np

from gazeline.synthesis.mesh import facekit

BALL_CENTRE_CM, BALL_CM = np.array([3.2, 3.6, 8.4]), 1.54
SPOKES = 24
# Each ring of the made-up skin: its half width, its half height, and its height above the ball.
RINGS_CM = [(1.2, 0.5, -0.1), (1.25, 0.55, 0.05), (1.35, 0.8, 0.15), (2, 1.5, 0.5), (4, 3, 0.5)]


def vertex_lines(points_cm):
    return [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in points_cm.tolist()]


def write_moved_heads(folder, neutral_cm, vertices, moves_cm):
    """Write each file of `moves_cm`: the neutral head, with these vertices moved."""
    lines = np.array(vertex_lines(neutral_cm), object)
    for name, move_cm in moves_cm.items():
        lines[vertices] = vertex_lines(neutral_cm[vertices] + move_cm)
        (folder / name).write_text("\n".join(lines) + "\n")


def write_scanned(folder, source):
    """Rebuild the folder from the native neutral head, and the left eye's moves in an .npz file."""
    folder.mkdir(parents=True, exist_ok=True)
    neutral = shutil.copyfile(source / facekit.NEUTRAL_FILE, folder / facekit.NEUTRAL_FILE)
    with np.load(source / "left-eye-region.npz") as region:
        names = [*facekit.IDENTITY_FILES, *(f"{name}.obj" for name in region["expression_names"])]
        moves_mm = np.concatenate([region["identities_mm"], region["expressions_mm"]])
        vertices = region["obj_vertex"]
    neutral_cm = facekit.read_vertices(neutral, np.arange(facekit.VERTEX_COUNT))
    moves_cm = dict(zip(names, moves_mm.astype(float) / 10, strict=True))
    write_moved_heads(folder, neutral_cm, vertices, moves_cm)
    return folder


def write_made_up(folder):
    """Write a head that has only rings of skin round a ball, under FaceKit's vertex numbers.

    Every identity mode moves the skin and the ball 1 mm to image right. The blink lowers the upper
    lid, and no other expression moves anything.
    """
    folder.mkdir(parents=True, exist_ok=True)
    around = np.arange(SPOKES) * 2 * np.pi / SPOKES
    rings_cm = []
    for half_width_cm, half_height_cm, above_cm in RINGS_CM:
        x, y = half_width_cm * np.cos(around), half_height_cm * np.sin(around)
        z = np.sqrt(np.maximum(BALL_CM**2 - x**2 - y**2, 0.3)) + above_cm
        rings_cm.append(np.column_stack([x, y, z]))
    skin = np.arange(len(RINGS_CM) * SPOKES).reshape(-1, SPOKES)
    skin[1, [SPOKES // 2, 0]] = facekit.CORNER_VERTICES
    ball = np.random.default_rng(0).normal(size=(len(facekit.BALL_VERTICES), 3))
    ball_cm = BALL_CM * ball / np.linalg.norm(ball, axis=1, keepdims=True)
    vertices = np.concatenate([skin.ravel(), facekit.BALL_VERTICES])
    neutral_cm = np.zeros((facekit.VERTEX_COUNT, 3))
    neutral_cm[vertices] = np.vstack([*rings_cm, ball_cm]) + BALL_CENTRE_CM

    turned = np.roll(skin, -1, axis=1)
    quads = np.stack([skin[:-1], skin[1:], turned[1:], turned[:-1]], axis=-1).reshape(-1, 4)
    polygons = ["f " + " ".join(f"{vertex + 1}/1" for vertex in quad) for quad in quads]
    polygons += ["f 9001 9002 9003"] * (facekit.POLYGON_COUNT - len(quads))  # far from the eye
    lines = ["# made up", *vertex_lines(neutral_cm), "vt 0 0", "usemtl M_Face", *polygons]
    (folder / facekit.NEUTRAL_FILE).write_text("\n".join(lines) + "\n")

    blink_cm = np.zeros((len(vertices), 3))
    blink_cm[: 2 * SPOKES, 1] = np.tile(-np.maximum(np.sin(around), 0), 2)
    first = facekit.IDENTITY_FILES[0]
    moves_cm = {first: [0.1, 0, 0], facekit.EXPRESSION_FILES["eyeBlink"]: blink_cm, "still.obj": 0}
    write_moved_heads(folder, neutral_cm, vertices, moves_cm)
    for name in facekit.IDENTITY_FILES[1:]:
        (folder / name).hardlink_to(folder / first)
    for name in facekit.EXPRESSION_FILES.values():
        if name not in moves_cm:
            (folder / name).hardlink_to(folder / "still.obj")
    return folder
