"""Show a dataset at a glance, so that a wrong sign is seen before hours of training."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gazeline.datasets.build import write_shards
from gazeline.datasets.catalogue import find_dataset, open_dataset, own_request
from gazeline.datasets.dataset import Dataset, Request
from gazeline.errors import GazelineError
from gazeline.evaluation.labels import dataset_label
from gazeline.evaluation.pages.eyes import COLUMNS, TRUE_COLOUR, draw_arrow, draw_patch, new_sheet
from gazeline.evaluation.pages.figures import new_figure
from gazeline.evaluation.pages.rendering import write_page
from gazeline.geometry.angles import Floats
from gazeline.storage.config import layout
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.params import load_params
from gazeline.storage.samples.people import forgotten_people
from gazeline.storage.samples.rows import Rows, subsample
from gazeline.storage.samples.sample import list_skipped
from gazeline.storage.samples.shards import gather_store
from gazeline.storage.samples.store import Store
from gazeline.storage.scratch import scratch_for_eyes
from gazeline.workspace.upgrade import try_upgrade

_MAX_POINTS = 200_000
_EXTREME_SHARE = 0.1
# Each title's axis of (pitch, yaw), and its sign.
_DIRECTIONS = {
    "Looks up": (0, 1),
    "Looks down": (0, -1),
    "Looks left": (1, 1),
    "Looks right": (1, -1),
}


def inspect_dataset(
    folder: Path | str, dataset: str, page: Path | str, most: int | None = None
) -> dict[str, Any]:
    """Write a page about the dataset in `folder`, and return the counts that it shows.

    `dataset` names the reader, and `most` limits the samples that are read of each person.
    """
    check_outside_stage_outputs(page)
    request = Request(find_dataset(dataset, Path(folder), Request()).patches[0])
    return _inspect(open_dataset(dataset, Path(folder), request), request, Path(page), most, None)


def inspect_workspace(
    workspace: Path | str = ".", page: Path | str | None = None, most: int | None = None
) -> dict[str, Any]:
    """Inspect a workspace's dataset. Without `most`, the patches are kept for the next run."""
    workspace = Path(workspace)
    try_upgrade(workspace)
    settings = load_params(workspace / layout.PARAMS).normalize
    page = workspace / layout.INSPECTION if page is None else Path(page)
    check_outside_stage_outputs(page)
    if settings.dataset == "demo":
        if not (workspace / layout.SAMPLES).is_dir():
            raise GazelineError("The demo has no folder to inspect until it has run.")
        return _write_inspection(Store(workspace / layout.SAMPLES), page)
    request = own_request(settings)
    dataset = open_dataset(settings.dataset, workspace / settings.path, request)
    dataset = dataset.without(forgotten_people(workspace))
    cache = None if most else workspace / layout.OWN_SHARDS
    return _inspect(dataset, request, page, most, cache)


def _inspect(
    dataset: Dataset, request: Request, page: Path, most: int | None, cache: Path | None
) -> dict[str, Any]:
    parent = None
    if cache is not None:
        cache.mkdir(parents=True, exist_ok=True)
        parent = cache.parent
    with scratch_for_eyes(parent) as scratch:
        folder = Path(scratch, "shards") if cache is None else cache
        shards = write_shards(dataset, request, folder, most)
        gather_store(Path(scratch, "store"), dataset.source, request.patch, shards)
        store = Store(Path(scratch, "store"))
        if len(store) == 0:
            raise GazelineError(f"No sample can be used:\n{list_skipped(store.skipped)}")
        return _write_inspection(store, page)


def _write_inspection(store: Store, page: Path) -> dict[str, Any]:
    shards_of = defaultdict(list)
    for shard, rows in store.own_shards:
        shards_of[shard.person].append((shard, rows))
    people = []
    for person, shards in shards_of.items():
        gaze_deg = np.concatenate([store.gaze_deg[rows] for _, rows in shards])
        gaze_deg = gaze_deg[np.isfinite(gaze_deg).all(1)]
        people.append(
            {
                "person": person,
                "samples": sum(shard.count for shard, _ in shards),
                "labelled": len(gaze_deg),
                "skipped": sum(item.samples for shard, _ in shards for item in shard.skipped),
                "mean_deg": gaze_deg.mean(0).tolist() if len(gaze_deg) else None,
                "deviation_deg": gaze_deg.std(0).tolist() if len(gaze_deg) else None,
            }
        )
    facts = {
        "dataset": store.source.name,
        "patch": str(store.patch),
        "label_convention": store.source.label_convention,
        "people": people,
        "skipped": [asdict(item) for item in store.skipped],
    }
    labelled = subsample(store.labelled(np.arange(len(store))), _MAX_POINTS)
    distribution = None
    if len(labelled) > 0:
        distribution = _distribution_figure(store.gaze_deg[labelled], store.head_deg[labelled])
    write_page(
        "inspection.html",
        page,
        **facts,
        label=dataset_label({"dataset": store.source.name, "synthetic": store.source.synthetic}),
        source=store.source,
        distribution=distribution,
        sheet=_directions_sheet(store, labelled),
    )
    return facts | {"page": str(page.resolve())}


def _distribution_figure(gaze_deg: Floats, head_deg: Floats) -> Figure:
    figure, axes = new_figure(3.4, 1, 2)
    for plot, name, angles_deg in zip(axes, ("Gaze", "Head"), (gaze_deg, head_deg), strict=True):
        pitch_deg, yaw_deg = angles_deg[np.isfinite(angles_deg).all(1)].T
        if len(pitch_deg):
            plot.hist2d(yaw_deg, pitch_deg, 45, cmin=1, cmap="viridis_r")
            plot.set(title=name, xlabel="Yaw (°), positive to image left", ylabel="Pitch (°)")
            plot.use_sticky_edges = False
            plot.autoscale()
            plot.invert_xaxis()
        else:
            plot.set_axis_off()
    return figure


def _directions_sheet(store: Store, labelled: Rows) -> Figure:
    """Draw a line of samples from the tenth that looks furthest each way, and a line of any."""
    lines = {}
    if len(labelled) > 0:
        count = max(round(_EXTREME_SHARE * len(labelled)), 1)
        for name, (axis, sign) in _DIRECTIONS.items():
            order = np.argsort(-sign * store.gaze_deg[labelled, axis], kind="stable")
            lines[name] = labelled[order[:count]]
    lines["Any"] = np.arange(len(store))
    figure, axes = new_sheet(store.patch, len(lines))
    for line, (name, rows) in enumerate(lines.items()):
        chosen = subsample(rows, COLUMNS)
        eyes = store.table(chosen, ["eye"])["eye"].to_pylist()
        for plot, row, patch, eye in zip(
            axes[line * COLUMNS :], chosen, store.patches(chosen), eyes, strict=False
        ):
            draw_patch(plot, patch)
            draw_arrow(plot, store, row, store.patch.centre_px, store.gaze_deg[row], TRUE_COLOUR)
            plot.set_title(f"{name} ({eye} eye)" if eye else name, fontsize=8, pad=2)
    return figure
