"""Print each command's result, mostly as a table."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from gazeline.evaluation.labels import (
    LABELS,
    ablation_cells,
    ablation_comparisons,
    ablation_titles,
    dataset_label,
    interval_text,
    model_label,
    quality_columns,
    single_label,
)
from gazeline.files import read_json
from gazeline.storage.config import layout
from gazeline.tracking.decision import outcome, standing_text

if TYPE_CHECKING:
    from gazeline.inference.sessions import Outcome

type Result = Mapping[str, Any]


def show_run(metrics: Result) -> None:
    """Print a run's errors, and where its model stands in the registry."""
    print(
        f"\n{dataset_label(metrics)}, preset {metrics['preset']}, {model_label(metrics['model'])}: "
        f"{metrics['people']} people, {metrics['samples']} samples, {metrics['protocol']}"
    )
    _show_steps(metrics, single_label(metrics))
    for other in metrics["also_trained_on"].values():
        print(f"Also trained on {other['dataset']}. {other['caveat'] or ''}")
    for key, other in metrics["cross_dataset"].items():
        print(f"Final model on {key}. People: {other['people']}. Samples: {other['samples']}.")
        _show_steps(other, single_label(metrics))
        _show_caveats([other["refinement_caveat"], other["caveat"]])
    if metrics["ablation"]:
        _show_ablation(metrics)
    if metrics["skipped_samples"]:
        print(f"Skipped samples: {metrics['skipped_samples']}. The report names their files.")
    if layout.DECISION.exists():
        print(standing_text(read_json(layout.DECISION)))
    print(f"Report: {layout.REPORT.resolve()}")


def show_models(models: Sequence[Result]) -> None:
    """Print each registered version with the gate's decision on it."""
    rows = []
    for model in models:
        version = f"{model['version']} (champion)" if model["champion"] else str(model["version"])
        error = f"{model['error_deg']:.2f}°" if "error_deg" in model else ""
        rows.append([version, error, f"{outcome(model).capitalize()}: {model.get('reason', '')}"])
    _show_table(["Version", "Error"], rows, text_column="The gate's decision")


def show_inspection(facts: Result) -> None:
    """Print each person's counts, and the mean and SD of their labels."""
    print(f"{facts['dataset']}: {facts['patch']}, {facts['label_convention']} labels")
    rows = []
    for person in facts["people"]:
        row = [str(person[name]) for name in ("person", "samples", "labelled", "skipped")]
        if person["mean_deg"]:
            for mean_deg, sd_deg in zip(person["mean_deg"], person["deviation_deg"], strict=True):
                row.append(f"{mean_deg:.1f}° ± {sd_deg:.1f}°")
        rows.append(row)
    _show_table(["Person", "Samples", "Labelled", "Skipped", "Pitch", "Yaw"], rows)
    for reason, count in Counter(item["reason"] for item in facts["skipped"]).most_common():
        print(f"Files skipped, {reason}: {count}")
    print(f"Check the signs, and see the skipped files: {facts['page']}")


def show_scores(result: Result) -> None:
    """Print what `evaluate_table` returns."""
    from gazeline.storage.tables.lost import describe_lost  # other commands need no polars

    if result["samples"]:
        _show_errors(result)
    for sentence in describe_lost(result):
        print(sentence)
    show_quality(result["quality"])
    _show_caveats(result["caveats"])


def show_quality(quality: Result) -> None:
    """Print the `quality` that `evaluate_table` returns: each person's figures, and the flags."""
    columns = quality_columns(quality)

    def row(name: str, figures: Result) -> list[str]:
        cells = [name]
        for key, (_, form) in columns.items():
            cells.append("" if figures[key] is None else form.format(figures[key]))
        return cells

    people = quality["per_person"]
    rows = [row(person["person"], person) for person in people]
    rows.append(row("Median", quality["median"]))
    _show_table(["Person", *(title for title, _ in columns.values())], rows)
    flagged = [person for person in people if person["flags"]]
    print(f"Flagged: {len(flagged) or 'none'} of {len(people)}.")
    for person in flagged:
        print(f"  {_printable(person['person'])}: {', '.join(person['flags'])}")
    for remark in quality["remarks"]:
        print(remark)


def _show_errors(result: Result) -> None:
    overall, unit = _errors_and_unit(result)

    def row(name: str, samples: object, errors: Result) -> list[str]:
        return [name, str(samples), *(f"{errors[step]:.2f}{unit}" for step in overall)]

    rows = [row(person["person"], person["samples"], person) for person in result["per_person"]]
    rows.append(row("Mean over people", result["samples"], overall))
    if result.get("both_eyes_error_deg"):
        rows.append(row("With both eyes", "", result["both_eyes_error_deg"]))
    _show_count(result)
    _show_table(["Person", "Samples", *(step.capitalize() for step in overall)], rows)
    if result.get("screen"):
        for length_unit in ("cm", "px"):
            errors = result["screen"][f"error_{length_unit}"]
            parts = [f"{step} {error:.2f} {length_unit}" for step, error in errors.items()]
            print("On the screen:", ", ".join(parts))
    if result["unscored_rows"]:
        print(f"Left out, as fitted on or for lack of a value: {result['unscored_rows']} rows")


def show_comparison(result: Result) -> None:
    """Print what `compare_tables` returns."""
    steps, unit = _errors_and_unit(result)
    _show_count(result)
    for place, whole in result["tables"].items():
        if whole["samples"] > result["samples"]:
            print(
                f"Paired {result['samples']} of the {place} table's {whole['samples']} samples, "
                f"from {result['people']} of its {whole['people']} people."
            )
    rows = []
    for step, errors in steps.items():
        figures = [f"{errors[key]:.2f}{unit}" for key in ("first", "second", "difference")]
        interval = interval_text(errors["interval_95"], "{:.2f}" + unit)
        rows.append([step.capitalize(), *figures, interval])
    _show_table(["Step", "First", "Second", "Second - first", "95% interval"], rows)
    _show_caveats(result["caveats"])


def show_refinement(people: Sequence[Result], remarks: list[str]) -> None:
    """Print how far each person was moved, or why not, and what was assumed."""
    shifts = [name for name in people[0] if name.startswith("shift_")]
    gains = [name for name in people[0] if name.startswith("gain_")]
    rows = []
    for person in people:
        row = [str(person[name]) for name in ("person", "rows", "corrected_rows")]
        for name in shifts:
            decimals = 1 if name.endswith("px") else 2
            row.append(f"{person[name]:+.{decimals}f}")
        gain = ", ".join(f"{person[name]:.2f}" for name in gains)
        rows.append([*row, gain, person["reason"]])
    titles = [*(name.replace("_", " ").capitalize() for name in shifts), "Gain"]
    _show_table(["Person", "Rows", "Corrected", *titles], rows, text_column="Reason")
    print(*remarks, sep="\n")


def show_faces(notes: Mapping[str, Counter[str | None]]) -> None:
    """Print each face's count of rows under each note. Valid rows have the note None."""
    rows = []
    for person, counts in notes.items():
        rows.append([person, str(counts.total()), str(counts[None]), _other_notes(counts)])
    _show_table(["Person", "Rows", "Valid"], rows, text_column="The others")


def show_recordings(outcomes: Sequence[Outcome]) -> None:
    """Print each recording's counts of rows, its errors at its targets, and what to beware of."""
    rows = []
    for each in outcomes:
        counts = [str(each.notes.total()), str(each.notes[None])]
        errors = [f"{error:.2f}°" for error in each.error_deg] if each.error_deg else ["", ""]
        calibrated = "yes" if each.calibrated else "no"
        rows.append([each.recording.name, *counts, *errors, calibrated, _other_notes(each.notes)])
    titles = ["Recording", "Rows", "Valid", "Raw error", "Left-out error", "Calibrated"]
    _show_table(titles, rows, text_column="Invalid rows")
    _show_caveats(f"{each.recording.name}: {each.warning}" for each in outcomes if each.warning)
    _show_caveats(dict.fromkeys(each.caveat for each in outcomes))


def _other_notes(counts: Counter[str | None]) -> str:
    return ", ".join(f"{note} ({count})" for note, count in counts.most_common() if note)


def show_calibration(targets: Sequence[Result]) -> None:
    """Print each target's error without calibration, and with a fit on the other targets."""
    rows = []
    for target in targets:
        x_px, y_px = target["point_px"]
        rows.append(_calibration_row(f"({x_px:g}, {y_px:g})", [target]))
    rows.append(_calibration_row("Mean", targets))
    _show_table(["Target", "Frames", "Uncalibrated", "", "Calibrated on the others", ""], rows)


def _calibration_row(name: str, targets: Sequence[Result]) -> list[str]:
    row = [name, str(sum(target["frames"] for target in targets))]
    for step in (0, 1):  # each error is a pair: before calibration, and after
        errors_px = [target["error_px"][step] for target in targets]
        row.append(f"{fmean(target['error_deg'][step] for target in targets):.2f}°")
        row.append("" if None in errors_px else f"{fmean(errors_px):.0f} px")
    return row


def _show_steps(scores: Result, single_title: str) -> None:
    columns = [(single_title, scores["error_deg"], "°")]
    if scores["both_eyes_error_deg"]:
        columns.append(("Both eyes", scores["both_eyes_error_deg"], "°"))
    screen = scores["screen"]
    if screen:
        kind = "both_eyes_error" if screen["both_eyes_error_px"] else "error"
        columns += [("On screen", screen[f"{kind}_cm"], " cm"), ("", screen[f"{kind}_px"], " px")]
    rows = []
    for step in scores["error_deg"]:
        rows.append([LABELS[step], *(f"{errors[step]:.2f}{unit}" for _, errors, unit in columns)])
    _show_table(["Mean error", *(title for title, _, _ in columns)], rows)


def _show_ablation(metrics: Result) -> None:
    for dataset, comparison in ablation_comparisons(metrics).items():
        print(f"Ablation on {dataset}. People: {comparison['people']}.")
        _show_table(ablation_titles(comparison), ablation_cells(comparison))
        _show_caveats([comparison.get("caveat")])
    print(f"Its table and figures: {layout.ABLATION_FILES.resolve()}")


def _show_caveats(caveats: Iterable[str | None]) -> None:
    for caveat in caveats:
        if caveat:
            print(_printable(caveat))


def _errors_and_unit(result: Result) -> tuple[Result, str]:
    if "error_deg" in result:
        return result["error_deg"], "°"
    return result["error_px"], " px"


def _show_count(result: Result) -> None:
    kind = " (synthetic)" if result["synthetic"] else ""
    print(f"People: {result['people']}{kind}. Samples: {result['samples']}.")


def _show_table(titles: list[str], rows: Iterable[list[str]], text_column: str = "") -> None:
    """Print a column of names, then columns of numbers, and then `text_column` if it is given."""
    columns = [Column(titles[0], overflow="fold")]
    columns += [Column(title, justify="right") for title in titles[1:]]
    if text_column:
        columns.append(Column(text_column))
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(_printable, row))
    width = None if sys.stdout.isatty() else 200  # so that a log has one line for each row
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def _printable(text: str) -> str:
    """Escape control characters, so that text from a user's table cannot steer the terminal."""
    return text if text.isprintable() else repr(text)
