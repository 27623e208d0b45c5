"""The command line. Each command is a thin call of one documented function."""

import io
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gazeline.cli import record, refinement, upkeep, video
from gazeline.cli.options import (
    READERS,
    Columns,
    Force,
    Screen,
    ScreenMm,
    parse_columns,
    parse_pair,
    parse_size,
)
from gazeline.errors import GazelineError, exit_on_error
from gazeline.machine import quick_imports
from gazeline.progress import say

app = typer.Typer(
    description="Train eye-gaze estimators and correct their per-person error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may know only ASCII
    with exit_on_error():
        try:
            app()
        except ModuleNotFoundError as error:
            package = str(error.name).partition(".")[0]
            if package == "gazeline":
                raise
            raise GazelineError(
                f"This needs the package {package}, which is not installed. A light install only "
                "predicts with ONNX files, calibrates, refines and evaluates. For the rest, go to "
                "gazeline's clone and type: python -m ensurepip && python -m pip install "
                "-c constraints.txt ."
            ) from None


@app.callback()
def upgrade_first(context: typer.Context) -> None:
    from gazeline.workspace.upgrade import try_upgrade

    # These upgrade the workspace themselves, and stop where that fails.
    if context.invoked_subcommand not in ("run", "ablate", "schedule", "upgrade"):
        try_upgrade()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    dataset: Annotated[
        str, Option(metavar="NAME", help=f"The kind of dataset: demo, {READERS}")
    ] = "demo",
    data: Annotated[Path | None, Option(help="The dataset's folder.")] = None,
    preset: Annotated[
        str, Option(metavar="NAME", help="The recipe: quick, full, imagenet, paper or shipped.")
    ] = "quick",
    model: Annotated[
        str | None, Option(metavar="NAME", help="A network, such as hgn, in place of the usual.")
    ] = None,
    train_on: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="Another dataset to train on too.")
    ] = None,
    test_on: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="A dataset to test the final model on.")
    ] = None,
) -> None:
    """Make a workspace: the pipeline and its params, under git and DVC."""
    from gazeline.workspace.create import init_workspace

    more_training, tests = (
        [parse_pair(text, "NAME=PATH, as in mpiigaze=../MPIIGaze") for text in texts or []]
        for texts in (train_on, test_on)
    )
    init_workspace(
        folder, dataset, data, preset, model=model, train_on=more_training, test_on=tests
    )
    say(f"Made the workspace {folder}. Go there and type: gazeline run")


@app.command()
def inspect(
    folder: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="A dataset's folder. By default, this workspace's."),
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help=f"The kind of dataset: {READERS}")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The .html page to write.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, help="Read only this many samples of each person.")
    ] = None,
    force: Force = False,
) -> None:
    """Count a dataset's samples, and draw their labels on a page."""
    from gazeline.cli.printing import show_inspection
    from gazeline.evaluation.inspection import inspect_dataset, inspect_workspace
    from gazeline.storage.outputs import check_output
    from gazeline.workspace.run import lock_if_workspace

    if (folder is None) != (dataset is None):
        raise GazelineError("Give both a folder and --dataset or, in a workspace, neither.")
    if output or folder:
        output = output or Path("inspect.html")
        check_output(output, force=force, inputs=[folder] if folder else [])
    if folder and dataset and output:
        show_inspection(inspect_dataset(folder, dataset, output, limit))
    else:
        with lock_if_workspace(Path()):  # it shares a run's shards
            show_inspection(inspect_workspace(".", output, limit))


@app.command()
def run(
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Write a value to params.yaml first."),
    ] = None,
) -> None:
    """Run whatever is stale in this workspace, and show the errors."""
    from gazeline.cli.printing import show_run
    from gazeline.storage.params import parse_assignments
    from gazeline.workspace.run import run_workspace

    show_run(run_workspace(".", parse_assignments(assignments or [])))


@app.command()
def ablate(
    models: Annotated[
        list[str] | None,
        Argument(
            help="Built-in names or module:Class, each with any settings of its own, as in "
            "hgn,loss.heatmap_weight=1. By default, all that read this patch."
        ),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Train every model with this many seeds.")
    ] = None,
    keep_start: Annotated[
        bool,
        Option(
            "--keep-start",
            help="Start these models from the gaze model in model.initial_weights, and not from "
            "random weights. That compares settings, but is no fair test of designs.",
        ),
    ] = False,
) -> None:
    """Train more models on the same folds, and compare them with this workspace's."""
    from gazeline.cli.printing import show_run
    from gazeline.workspace.ablate import run_ablation

    show_run(run_ablation(".", models or [], seeds, keep_start=keep_start))


app.command()(record.record)
app.command()(video.predict)
app.command()(video.calibrate)
app.command()(video.export)
app.command()(refinement.refine)
app.command()(refinement.train_pt)


@app.command()
def evaluate(
    table: Annotated[Path, Argument(help="A gaze table, a folder of them or a wildcard.")],
    other: Annotated[
        Path | None, Argument(help="A second table, to compare with the first.")
    ] = None,
    shared: Annotated[
        bool, Option("--shared", help="Compare only the samples that both tables have.")
    ] = False,
    screen: Screen = None,
    screen_mm: ScreenMm = None,
    distance_mm: Annotated[
        float | None, Option(metavar="MM", help="The distance from the eyes to the screen.")
    ] = None,
    columns: Columns = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page of each person's data quality.")
    ] = None,
    force: Force = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show a table's errors and data quality, or the paired difference of two tables."""
    with quick_imports():
        from gazeline.cli.printing import show_comparison, show_scores
        from gazeline.evaluation.table import compare_tables, evaluate_table

    if other is None:
        if shared:
            raise GazelineError("--shared compares two tables. Name another.")
        result = evaluate_table(
            table,
            screen_px=parse_size(screen),
            screen_mm=parse_size(screen_mm),
            distance_mm=distance_mm,
            columns=parse_columns(columns),
            report=report,
            force=force,
        )
    elif screen or screen_mm or distance_mm or columns or report:
        raise GazelineError(
            "Two tables are compared, with no option but --shared and --json. To judge several "
            "logs together, name their folder, or a wildcard in quotes."
        )
    else:
        result = compare_tables(table, other, shared=shared)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        (show_scores if other is None else show_comparison)(result)
    if report:
        say(f"Wrote {report}")


for command in (upkeep.schedule, upkeep.promote, upkeep.reproduce, upkeep.forget, upkeep.upgrade):
    app.command()(command)


@app.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 5000,
) -> None:
    """Browse this workspace's runs in MLflow."""
    from gazeline.tracking.ui import serve_ui

    serve_ui(port=port)


@app.command()
def params() -> None:
    """Check this workspace's params.yaml, and print it as JSON."""
    from gazeline.storage.params import load_params

    print(json.dumps(asdict(load_params()), indent=2))
