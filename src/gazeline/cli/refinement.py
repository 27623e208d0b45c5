"""The commands that need only gaze logs."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gazeline.cli.options import (
    Columns,
    Force,
    OutputTable,
    Screen,
    parse_columns,
    parse_pair,
    parse_size,
)
from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.tracking.model_uri import SHIPPED_NAME, is_model_uri


def refine(
    tables: Annotated[list[str], Argument(metavar="TABLE...", help="Files, folders or wildcards.")],
    output: OutputTable,
    reference: Annotated[
        str | None,
        Option(metavar="TABLE|MODEL|cohort", help="The evidence of where people really look."),
    ] = None,
    screen: Screen = None,
    online: Annotated[
        bool, Option("--online", help="Refine each row from that person's earlier rows alone.")
    ] = False,
    method: Annotated[
        str, Option(metavar="NAME", help="The method: default or paper.")
    ] = "default",
    fit_on: Annotated[
        str | None,
        Option(metavar="COLUMN=VALUE", help="Fit on the rows where everyone looked alike."),
    ] = None,
    columns: Columns = None,
    transform: Annotated[
        Path | None, Option(metavar="FILE", help="Your own transform, from `gazeline train-pt`.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with a picture of each person.")
    ] = None,
    force: Force = False,
) -> None:
    """Correct each person's own error in any tracker's gaze log."""
    from gazeline.cli.printing import show_refinement
    from gazeline.storage.outputs import check_output
    from gazeline.storage.tables.formats import suffix_of
    from gazeline.storage.tables.logs import find_logs

    suffix_of(output)
    if report and report.suffix.lower() != ".html":
        raise GazelineError(f"{report} must end in .html.")
    inputs = find_logs(tables)
    if reference and reference not in ("cohort", SHIPPED_NAME) and not is_model_uri(reference):
        inputs += [Path(reference)] if Path(reference).is_dir() else find_logs([reference])
    for path in filter(None, (output, report)):
        check_output(path, force=force, inputs=inputs)

    from gazeline.refinement.refine import refine

    result = refine(
        tables,
        reference,
        screen_px=parse_size(screen),
        online=online,
        method=method,
        fit_on=None if fit_on is None else parse_pair(fit_on, "COLUMN=VALUE, as in trial=cross"),
        columns=parse_columns(columns),
        transform=transform,
    )
    result.write(output)
    if report:
        from gazeline.evaluation.refinement import write_refinement_report

        write_refinement_report(result, report)
    show_refinement(result.people.rows(named=True), result.remarks)
    say(f"Wrote {len(result.table)} rows to {output}")


def train_pt(
    output: Annotated[Path, Option("--output", "-o", help="A .safetensors file.")],
    tables: Annotated[
        list[str] | None,
        Argument(
            metavar="[TABLE]...", help="Gaze tables with truth. Without any, viewing is simulated."
        ),
    ] = None,
    screen: Screen = None,
    steps: Annotated[
        int | None, Option(min=1, help="Training steps: by default 600, or 2500 in simulation.")
    ] = None,
    columns: Columns = None,
    force: Force = False,
) -> None:
    """Train the Person-specific Transform, for refine's --transform."""
    from gazeline.models.tensors import save_tensors
    from gazeline.refinement import transform_training as training
    from gazeline.refinement.refine import screen_size
    from gazeline.storage.outputs import check_output
    from gazeline.storage.tables.logs import find_logs, read_logs

    check_output(output, force=force, inputs=find_logs(tables) if tables else [])
    settings = training.TRUTH_SETTINGS if tables else training.SHIPPED_SETTINGS
    settings = replace(settings, steps=steps or settings.steps)
    if tables:
        screen_px = screen_size(parse_size(screen))
        truth = read_logs(tables, parse_columns(columns), screen_px)
        transform = training.train_on_truth(truth, settings, screen_px=screen_px)
    else:
        transform = training.train_on_simulation(settings)
    save_tensors(transform.state_dict(), output)
    say(f"Wrote {output}")
