"""Write the page of data quality: a table of people, and each one's target plot and heatmap.

The plots are SVG paths and the heatmaps are tiny images that the browser enlarges. A person so
takes a few kilobytes and milliseconds, however many rows they have.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
from PIL import Image

from gazeline.evaluation.labels import quality_columns
from gazeline.evaluation.pages.rendering import write_page
from gazeline.evaluation.quality import Quality
from gazeline.evaluation.viewing import has_values
from gazeline.geometry.angles import Floats
from gazeline.storage.tables.columns import ANGLES, SCREEN, named

_MAX_PICTURES = 500
_MAX_PLACES = 50  # of targets, in one plot
_MAX_DOTS = 200

_LONG_SIDE = 400  # of a plot, in SVG units
_MARGIN = 0.12  # around the field, as a share of its longer side
_MIN_ASPECT = 0.3  # so that a single row of targets still gets a plot
_BIN_SIDE = 5  # of the heatmap, in SVG units
_BLUR_BINS = 1.2
_HEAT_COLOURS = [(255, 255, 255), (158, 202, 225), (31, 111, 178), (8, 29, 88)]
_HEAT_LEVELS = 32


@dataclass(frozen=True)
class _Canvas:
    """A canvas maps a field of gaze, which is the screen if that is known, to a plot."""

    corner: Floats  # the field's top left, in the table's units
    extent: Floats

    @property
    def scale(self) -> float:
        return float(_LONG_SIDE / (self.extent.max() * (1 + 2 * _MARGIN)))

    @property
    def margin(self) -> float:
        return float(_MARGIN * self.extent.max() * self.scale)

    @property
    def size(self) -> Floats:
        return np.asarray(np.round(self.extent * self.scale + 2 * self.margin))

    def outline(self) -> dict[str, int]:
        """Return the attributes of an SVG rectangle around the field."""
        width, height = map(round, self.extent * self.scale)
        return {"x": round(self.margin), "y": round(self.margin), "width": width, "height": height}

    def place(self, points: Floats) -> Floats:
        """Convert (N, 2) points to SVG units. Those far outside are drawn in, and stay outside."""
        placed = (points - self.corner) * self.scale + self.margin
        return np.asarray(placed.clip(-10 * _LONG_SIDE, 10 * _LONG_SIDE))


def write_quality_page(
    quality: Quality, path: Path, caveats: Sequence[str], *, synthetic: bool
) -> None:
    """Write what `measure_quality` returned as one self-contained page, flagged people first."""
    summary = quality.summary()
    people = sorted(summary["per_person"], key=lambda person: not person["flags"])
    write_page(
        "quality.html",
        path,
        label="data quality (synthetic)" if synthetic else "data quality",
        people=people,
        median=summary["median"],
        columns=quality_columns(summary),
        remarks=[*quality.remarks, *caveats],
        is_angles=quality.quantities == ANGLES,
        pictures=_pictures(quality, people[:_MAX_PICTURES]),
        pictured=min(len(people), _MAX_PICTURES),
    )


def _pictures(quality: Quality, people: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    samples = _as_seen(quality).filter(pl.col("person").is_in([row["person"] for row in people]))
    shared_canvas = _canvas_around(samples)
    rows_of = samples.partition_by("person", as_dict=True)
    for person in people:
        rows = rows_of[(person["person"],)]
        screens_px = rows.select(SCREEN).drop_nulls().to_numpy()
        has_screen = quality.quantities != ANGLES and len(screens_px) > 0
        canvas = _Canvas(np.zeros(2), screens_px.max(axis=0)) if has_screen else shared_canvas
        gaze = canvas.place(rows.select("x", "y").drop_nulls().to_numpy())
        is_inside = ((gaze >= 0) & (gaze <= canvas.size)).all(axis=1)
        yield {
            "person": person,
            "size": canvas.size.astype(int).tolist(),
            "screen": canvas.outline() if has_screen else None,
            "plot": _target_plot(rows, canvas),
            "heatmap": _heatmap(gaze[is_inside], canvas.size) if is_inside.any() else None,
            "outside_percent": 100 * (~is_inside).sum() / max(len(gaze), 1),
        }


def _as_seen(quality: Quality) -> pl.DataFrame:
    """Return gaze and truth with x to the right and y down, and null where a sample is lost."""
    columns: dict[str, pl.Expr] = {}
    for prefix, is_known in (("", pl.col("seen")), ("true_", pl.lit(True))):
        first, second = map(pl.col, named(prefix, quality.quantities))
        # Pitch is positive up, and yaw toward the image's left.
        x, y = (-second, -first) if quality.quantities == ANGLES else (first, second)
        where_known = pl.when(is_known & has_values(prefix, quality.quantities))
        columns |= {f"{prefix}x": where_known.then(x), f"{prefix}y": where_known.then(y)}
    return quality.samples.select("person", "fitted", *SCREEN, **columns)


def _canvas_around(samples: pl.DataFrame) -> _Canvas:
    """Return a canvas for everyone, around all the targets and nearly all of the gaze."""
    truth = samples.select("true_x", "true_y").drop_nulls().to_numpy()
    gaze = samples.select("x", "y").drop_nulls().to_numpy()
    bounds = [np.quantile(gaze, [0.02, 0.98], axis=0)] if len(gaze) else []
    points = np.vstack([truth, *bounds])
    if len(points) == 0:
        return _Canvas(np.zeros(2), np.array([16.0, 9.0]))
    low, high = points.min(axis=0), points.max(axis=0)
    extent = np.maximum(high - low, max(_MIN_ASPECT * (high - low).max(), 1))
    return _Canvas((low + high - extent) / 2, extent)


def _target_plot(rows: pl.DataFrame, canvas: _Canvas) -> dict[str, str] | None:
    """Return SVG paths for the targets, for a line from each to its mean gaze, and for samples."""
    rows = rows.drop_nulls("true_x")
    if rows.is_empty():
        return None
    left_out = pl.col("x", "y").filter(~pl.col("fitted"))
    by_place = rows.group_by("true_x", "true_y", maintain_order=True)
    places = _thinned(by_place.agg(left_out.mean()).to_numpy(), _MAX_PLACES)
    targets, means = canvas.place(places[:, :2]), canvas.place(places[:, 2:])
    has_mean = np.isfinite(means).all(axis=1)
    dots = _thinned(rows.select(left_out).drop_nulls().to_numpy(), _MAX_DOTS)
    return {
        "targets": _dots(targets),
        "means": _dots(means[has_mean]),
        "samples": _dots(canvas.place(dots)),
        "offsets": "".join(
            "M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*ends)
            for ends in np.hstack([targets, means])[has_mean].tolist()
        ),
    }


def _thinned(rows: Floats, limit: int) -> Floats:
    return np.asarray(rows[np.linspace(0, len(rows) - 1, min(len(rows), limit)).astype(int)])


def _dots(points: Floats) -> str:
    """Return a path of lines without length, which round caps turn into dots."""
    return "".join(f"M{x:.0f} {y:.0f}h0" for x, y in points.tolist())


def _heatmap(points: Floats, size: Floats) -> str:
    """Return the density of (N, 2) points in SVG units, as the data URI of a small PNG."""
    bins = np.ceil(size / _BIN_SIDE).astype(int).tolist()
    counts, *_ = np.histogram2d(points[:, 0], points[:, 1], bins, [(0, size[0]), (0, size[1])])
    density = cv2.GaussianBlur(np.ascontiguousarray(counts.T), (0, 0), _BLUR_BINS)
    # The square root keeps brief glances visible beside a long fixation.
    levels = np.round(np.sqrt(density / density.max()) * (_HEAT_LEVELS - 1))
    image = Image.fromarray(levels.astype(np.uint8))
    stops = np.linspace(0, _HEAT_LEVELS - 1, len(_HEAT_COLOURS))
    channels = [np.interp(range(_HEAT_LEVELS), stops, each) for each in np.array(_HEAT_COLOURS).T]
    image.putpalette(np.column_stack(channels).astype(np.uint8).tobytes())
    png = io.BytesIO()
    image.save(png, "png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
