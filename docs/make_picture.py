"""Draw the README's picture: rendered eyes with their labels, above the pipeline's stages.

Run `python docs/make_picture.py` to write `docs/overview.png`. Every eye comes from gazeline's
renderer, so the picture shows no real person and needs no trained model.
"""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE, IRIS_EDGE
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose

WIDTH_PX, HEIGHT_PX = 1600, 500
MARGIN_PX, EYE_GAP_PX, BOX_GAP_PX = 24, 12, 40
INK, GREY, BLUE, PALE_BLUE = "#1f2328", "#59636e", "#0969da", "#eaf3fe"
IRIS_COLOUR, CENTRE_COLOUR, ARROW_COLOUR = "#2ee6a6", "#4db8ff", "#ff9d1c"

# Each eye's random seed, and its (pitch, yaw) in degrees.
EYES = {8: (6, 24), 21: (-10, 16), 41: (15, -4), 16: (-2, -25), 24: (12, 15), 6: (-12, -16)}
LEGEND = [
    (1140, "●", IRIS_COLOUR, "iris"),
    (1250, "✚", CENTRE_COLOUR, "eyeball centre"),
    (1490, "➜", ARROW_COLOUR, "gaze"),
]
# An arrow is this many times the line from the eyeball's centre to the iris centre.
ARROW_LENGTH = 2.2

# Each box's title, what it does, and the DVC stages that it stands for.
STEPS = [
    ("Prepare", "Cut eyes from a dataset;\nrender synthetic ones", "normalize, synthesize"),
    ("Train", "HybridGazeNet finds the\niris and the eyeball", "pretrain, train"),
    ("Refine", "Remove each person's\nbias, without their labels", "calibrate, transform"),
    ("Evaluate", "Cross-validate by person,\nand write a report", "evaluate"),
    ("Publish", "Register the model, and\npromote it if it holds up", "publish"),
]


def draw_eye(axes: Axes, seed: int, gaze_deg: tuple[float, float]) -> None:
    """Render one eye, and draw its ten landmarks and its gaze on it."""
    rng = np.random.default_rng(seed)
    pose = Pose(np.array(gaze_deg), head_deg=np.zeros(2), openness=1.05, offset_mm=np.zeros(2))
    eye = render(Look.random(rng), pose, Light.random(rng), rng)
    iris_px, centre_px = eye.landmarks_px[IRIS_CENTRE], eye.landmarks_px[EYEBALL_CENTRE]

    axes.imshow(eye.patch, cmap="gray", vmin=0, vmax=255, interpolation="bicubic")
    arrow = {"arrowstyle": "-|>", "color": ARROW_COLOUR, "linewidth": 2.5, "shrinkA": 0}
    tip_px = iris_px + ARROW_LENGTH * (iris_px - centre_px)
    axes.annotate("", tip_px, iris_px, arrowprops=arrow, size=18, annotation_clip=False)
    axes.plot(*eye.landmarks_px[IRIS_EDGE].T, "o", color=IRIS_COLOUR, markersize=4.5)
    axes.plot(*iris_px, "o", color=IRIS_COLOUR, markersize=6, zorder=4)
    axes.plot(*centre_px, "P", color=CENTRE_COLOUR, markersize=9, markeredgewidth=0)
    axes.set_axis_off()


def draw_eyes(page: Axes, top_px: float) -> None:
    """Draw the row of eyes, with a heading and a legend above it."""
    heading = "Synthetic eyes from gazeline's renderer, with their exact labels"
    page.text(MARGIN_PX, top_px, heading, color=INK, size=17, weight="bold", va="center")
    for x_px, symbol, colour, label in LEGEND:
        page.text(x_px, top_px, symbol, color=colour, size=17, va="center")
        page.text(x_px + 30, top_px, label, color=GREY, size=16, va="center")

    step_px = (WIDTH_PX - 2 * MARGIN_PX + EYE_GAP_PX) / len(EYES)
    width_px = step_px - EYE_GAP_PX
    for column, (seed, gaze_deg) in enumerate(EYES.items()):
        bounds_px = (MARGIN_PX + column * step_px, top_px + 28, width_px, width_px * 2 / 3)
        draw_eye(page.inset_axes(bounds_px, transform=page.transData), seed, gaze_deg)


def draw_pipeline(page: Axes, top_px: float) -> None:
    """Draw the pipeline as a row of boxes joined by arrows, with a heading above it."""
    heading = "One pipeline, from eye images to a versioned model"
    page.text(MARGIN_PX, top_px, heading, color=INK, size=17, weight="bold", va="center")

    step_px = (WIDTH_PX - 2 * MARGIN_PX + BOX_GAP_PX) / len(STEPS)
    width_px, height_px, y_px = step_px - BOX_GAP_PX, 170, top_px + 30
    box_style = {"boxstyle": "round,pad=0,rounding_size=12", "fc": PALE_BLUE, "ec": BLUE}
    arrow = {"arrowstyle": "-|>", "color": BLUE, "linewidth": 2}
    for column, (title, text, stages) in enumerate(STEPS):
        x_px = MARGIN_PX + column * step_px
        page.add_patch(FancyBboxPatch((x_px, y_px), width_px, height_px, **box_style))
        middle_px, centred = x_px + width_px / 2, {"ha": "center", "va": "center"}
        page.text(middle_px, y_px + 32, title, color=BLUE, size=19, weight="bold", **centred)
        page.text(middle_px, y_px + 88, text, color=INK, size=14, linespacing=1.4, **centred)
        page.text(middle_px, y_px + 145, stages, color=GREY, size=13, family="monospace", **centred)
        if column > 0:
            level_px = y_px + height_px / 2
            start_px, end_px = (x_px - BOX_GAP_PX, level_px), (x_px, level_px)
            page.annotate("", end_px, start_px, arrowprops=arrow, size=20)


def main() -> None:
    """Write the picture beside this script."""
    figure = Figure(figsize=(WIDTH_PX / 100, HEIGHT_PX / 100), dpi=80)
    page = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH_PX), ylim=(HEIGHT_PX, 0))
    page.set_axis_off()
    draw_eyes(page, top_px=32)
    draw_pipeline(page, top_px=274)
    figure.savefig(Path(__file__).with_name("overview.png"), pil_kwargs={"optimize": True})


if __name__ == "__main__":
    main()
