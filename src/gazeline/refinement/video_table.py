"""Refine the table of `gazeline predict` in the frame in which the model erred.

Its directions are in the camera's frame. A person's bias, and the angles of a dataset, are in the
normalised frame: that of a virtual camera which looks at the face and rolls with the head.
"""

import numpy as np
import polars as pl

from gazeline.geometry.angles import Floats, rotation, to_angles, to_vector
from gazeline.geometry.screen import direction_deg, point_px
from gazeline.refinement.gaze_log import HAS_PROFILE, Flags, group_rows
from gazeline.storage.samples.rows import subsample
from gazeline.storage.tables.columns import (
    ANGLES,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    Quantities,
    named,
    quantities_in,
)

_ORIGIN = ["origin_x_mm", "origin_y_mm", "origin_z_mm"]
_HEAD = ["head_pitch_deg", "head_yaw_deg", "head_roll_deg"]
_MAX_RAYS = 500  # from which a screen is found
_MAX_MISS_PX = 1.0  # beyond this, a table's points do not come from its directions


def is_from_video(table: pl.DataFrame) -> bool:
    """Return whether the table has directions in the camera's frame, and where they start."""
    return {*_ORIGIN, *ANGLES} <= set(table.columns)


def normalised(table: pl.DataFrame) -> pl.DataFrame:
    """Turn a video's directions into the normalised frame, and mark those that had a profile."""
    to_normalised = _rotations(table)
    result = table.with_columns(_has_profile(table).alias(HAS_PROFILE))
    for prefix in ("", "true_", "left_", "right_"):
        if ANGLES in quantities_in(table.columns, prefix):
            angles_deg = _rotated(to_normalised, _numbers(table, named(prefix)))
            result = result.with_columns(_columns(named(prefix), angles_deg))
    return result


def refined_columns(
    table: pl.DataFrame, quantities: Quantities, refined: Floats, is_moved: Flags
) -> pl.DataFrame:
    """Return a video's refined directions in the camera's frame, and the points that they meet.

    Args:
        table: The video's own table.
        quantities: Whether `refined` holds normalised directions, or points on the screen.
        refined: (N, 2) values.
        is_moved: The rows that were corrected. The others keep their values to the last digit.
    """
    values = {quantities: refined}
    if quantities == ANGLES:
        values[ANGLES] = _rotated(_rotations(table).swapaxes(1, 2), refined)
    if {*PIXELS, *SCREEN, *SCREEN_MM} <= set(table.columns):
        projections = _projections(table, is_moved)
        if quantities == ANGLES:
            values[PIXELS] = point_px(projections, values[ANGLES])
        else:
            values[ANGLES] = direction_deg(projections, refined)
    columns = []
    for kind in quantities_in(table.columns, ""):
        if kind in values:
            moved = np.where(is_moved[:, None], values[kind], _numbers(table, list(kind)))
            columns += _columns(named("refined_", kind), moved)
    return pl.DataFrame(columns)


def _has_profile(table: pl.DataFrame) -> pl.Expr:
    if "calibrated" in table.columns:
        return pl.col("calibrated").cast(pl.String).str.to_lowercase().is_in(["true", "1"])
    if "raw_yaw_deg" not in table.columns:
        return pl.lit(False)
    # Version 0.1 wrote no such column. Smoothing leaves a track's first direction as it was,
    # and a profile changes them all.
    change_deg = pl.col("yaw_deg") - pl.col("raw_yaw_deg").cast(pl.Float64, strict=False)
    return change_deg.abs().min().over("person") > 1e-9


def _rotations(table: pl.DataFrame) -> Floats:
    """Return each row's `Normalisation.rotation`. Without an origin, it changes nothing."""
    origins_mm = _numbers(table, _ORIGIN)
    head_deg = np.zeros((len(table), 3))
    if set(_HEAD) <= set(table.columns):
        head_deg = np.nan_to_num(_numbers(table, _HEAD))
    roll = np.radians(head_deg[:, 2])
    rolled = np.column_stack([np.cos(roll), np.sin(roll), np.zeros(len(roll))])
    head_x = np.einsum("nij,nj->ni", rotation(head_deg[:, :2]), rolled)

    has_origin = origins_mm[:, 2] > 0
    z = np.where(has_origin[:, None], origins_mm, [0, 0, 1])
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    y = np.cross(z, np.where(has_origin[:, None], head_x, [1, 0, 0]))
    y /= np.linalg.norm(y, axis=1, keepdims=True)
    return np.stack([np.cross(y, z), y, z], axis=1)


def _projections(table: pl.DataFrame, needed: Flags) -> Floats:
    """Return the rows' (N, 3, 3) projections onto their screen, or NaN where it cannot be found.

    The table does not say where the screen stood, but each row's ray passes through its point.
    """
    origins_mm, angles_deg = _numbers(table, _ORIGIN), _numbers(table, list(ANGLES))
    points_px, size_px = _numbers(table, list(PIXELS)), _numbers(table, list(SCREEN))
    size_mm = _numbers(table, list(SCREEN_MM))
    is_whole = np.isfinite(np.hstack([origins_mm, angles_deg, points_px, size_px, size_mm])).all(1)
    recordings = table.select(pl.struct(pl.col("^(person|session)$")).rank("dense")).to_series()

    projections = np.full((len(table), 3, 3), np.nan)
    for rows in group_rows(recordings.to_numpy()):
        rays = subsample(rows[is_whole[rows]], _MAX_RAYS)
        if len(rays) == 0 or not needed[rows].any():
            continue
        shares = np.column_stack([points_px[rays] / size_px[rays], np.ones(len(rays))])
        screen_mm = _fit_screen(origins_mm[rays], angles_deg[rays], shares, size_mm[rays[0]])
        seen = rows[np.isfinite(origins_mm[rows]).all(1)]
        to_shares = np.linalg.pinv(screen_mm - origins_mm[seen, :, None] * [0, 0, 1])
        to_shares /= np.linalg.norm(to_shares[:, 2], axis=1)[:, None, None]
        projections[seen] = to_shares * np.append(size_px[rays[0]], 1)[:, None]
        misses_px = np.abs(point_px(projections[rays], angles_deg[rays]) - points_px[rays])
        if not np.median(misses_px) <= _MAX_MISS_PX:
            projections[rows] = np.nan
    return projections


def _fit_screen(origins_mm: Floats, angles_deg: Floats, shares: Floats, size_mm: Floats) -> Floats:
    """Return the screen's top edge, left edge and corner, as columns in the camera's frame.

    `shares` is (N, 3): each point's shares of the width and height, and a 1. What the rays leave
    open, as those of a still head do, is taken from a screen that hangs below the camera.
    """
    width_mm, height_mm = size_mm
    usual_mm = np.array([[-width_mm, 0, width_mm / 2], [0, height_mm, 0], [0, 0, 0]])
    across_rays = rotation(angles_deg)[:, :, :2].swapaxes(1, 2)  # two axes at right angles to each
    misses_mm = np.einsum("nki,ni->nk", across_rays, origins_mm - shares @ usual_mm.T)
    design = np.einsum("nki,nj->nkij", across_rays, shares).reshape(-1, 9)
    change_mm = np.linalg.lstsq(design, misses_mm.ravel(), rcond=1e-5)[0]
    return np.asarray(usual_mm + change_mm.reshape(3, 3))


def _rotated(rotations: Floats, angles_deg: Floats) -> Floats:
    return to_angles(np.einsum("nij,nj->ni", rotations, to_vector(angles_deg)))


def _numbers(table: pl.DataFrame, names: list[str]) -> Floats:
    return table.select(pl.col(names).cast(pl.Float64, strict=False)).to_numpy()


def _columns(names: list[str], values: Floats) -> list[pl.Series]:
    return [pl.Series(name, of, nan_to_null=True) for name, of in zip(names, values.T, strict=True)]
