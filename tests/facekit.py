"""Write folders like ICT-FaceKit's `FaceXModel`."""

import shutil

import numpy as np

from gazeline.synthesis.mesh import facekit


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
