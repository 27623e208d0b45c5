"""Results as tables in the terminal."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from gazeline.evaluation.labels import LABELS, dataset_label, model_label, single_label
from gazeline.files import read_json
from gazeline.storage import layout
from gazeline.tracking.decision import outcome, standing_text

Result = Mapping[str, Any]


def show_run(metrics: Result) -> None:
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
        _show_ablation(metrics["ablation"])
    if metrics["skipped_samples"]:
        print(f"Skipped samples: {metrics['skipped_samples']}. The report names their files.")
    if layout.DECISION.exists():
        print(standing_text(read_json(layout.DECISION)))
    print(f"Report: {layout.REPORT.resolve()}")


def _show_steps(scores: Result, single: str) -> None:
    columns = [
        (single, scores["error_deg"], "°"),
        ("Both eyes", scores["both_eyes_error_deg"], "°"),
    ]
    if screen := scores["screen"]:
        kind = "both_eyes_error" if screen["both_eyes_error_px"] else "error"
        columns += [("On screen", screen[f"{kind}_cm"], " cm"), ("", screen[f"{kind}_px"], " px")]
    columns = [column for column in columns if column[1]]
    _show(
        ["Mean error", *(name for name, _, _ in columns)],
        (
            [LABELS[step], *(f"{errors[step]:.2f}{unit}" for _, errors, unit in columns)]
            for step in scores["error_deg"]
        ),
    )


def show_models(models: Sequence[Result]) -> None:
    rows = (
        [
            f"{model['version']}{' (champion)' * model['champion']}",
            f"{model['error_deg']:.2f}°" if "error_deg" in model else "",
            f"{outcome(model).capitalize()}: {model.get('reason', '')}",
        ]
        for model in models
    )
    _show(["Version", "Error"], rows, last="The gate's decision")


def show_inspection(facts: Result) -> None:
    print(f"{facts['dataset']}: {facts['patch']}, {facts['label_convention']} labels")
    _show(
        ["Person", "Samples", "Labelled", "Skipped", "Pitch", "Yaw"],
        (
            [str(row[name]) for name in ("person", "samples", "labelled", "skipped")]
            + [
                f"{mean_deg:.1f}° ± {deviation_deg:.1f}°"
                for mean_deg, deviation_deg in zip(
                    row["mean_deg"] or [], row["deviation_deg"] or [], strict=True
                )
            ]
            for row in facts["people"]
        ),
    )
    for reason, count in Counter(item["reason"] for item in facts["skipped"]).most_common():
        print(f"Files skipped, {reason}: {count}")
    print(f"Check the signs, and see the skipped files: {facts['page']}")


def _show_ablation(ablation: Result) -> None:
    _show(
        ["Model", "Error", f"Against {model_label(ablation['against'])}", "95% interval"],
        (
            [
                model_label(name),
                f"{row['error_deg']:.2f}°",
                f"{row['difference_deg']:+.2f}°",
                _interval_text(row["difference_interval_95"], "{:+.2f}°"),
            ][: 2 if name == ablation["against"] else None]
            for name, row in ablation["models"].items()
        ),
    )


def show_scores(result: Result) -> None:
    overall, unit = _errors(result)
    rows = [(person["person"], person["samples"], person) for person in result["per_person"]]
    rows.append(("Mean over people", result["samples"], overall))
    if both := result.get("both_eyes_error_deg"):
        rows.append(("With both eyes", "", both))
    _show_count(result)
    _show(
        ["Person", "Samples", *map(str.capitalize, overall)],
        (
            [name, str(count), *(f"{row[step]:.2f}{unit}" for step in overall)]
            for name, count, row in rows
        ),
    )
    for unit in ("cm", "px") if result.get("screen") else ():
        errors = result["screen"][f"error_{unit}"].items()
        print("On the screen:", ", ".join(f"{step} {error:.2f} {unit}" for step, error in errors))
    _show_caveats(result["caveats"])
    if result["unscored_rows"]:
        print(f"Left out, for calibration or lack of a value: {result['unscored_rows']} rows")


def show_comparison(result: Result) -> None:
    steps, unit = _errors(result)
    _show_count(result)
    for place, whole in result["tables"].items():
        if whole["samples"] > result["samples"]:
            print(
                f"Paired {result['samples']} of the {place} table's {whole['samples']} samples, "
                f"from {result['people']} of its {whole['people']} people."
            )
    _show(
        ["Step", "First", "Second", "Second - first", "95% interval"],
        (
            [
                step.capitalize(),
                *(f"{row[key]:.2f}{unit}" for key in ("first", "second", "difference")),
                _interval_text(row["interval_95"], "{:.2f}" + unit),
            ]
            for step, row in steps.items()
        ),
    )
    _show_caveats(result["caveats"])


def show_refinement(people: Sequence[Result], remarks: list[str]) -> None:
    shifts = [name for name in people[0] if name.startswith("shift_")]
    _show(
        ["Person", "Rows", "Corrected", *(name.replace("_", " ").capitalize() for name in shifts)],
        (
            [
                *(str(row[name]) for name in ("person", "rows", "corrected_rows")),
                *(f"{row[name]:+.{1 if name.endswith('px') else 2}f}" for name in shifts),
                row["reason"],
            ]
            for row in people
        ),
        last="Reason",
    )
    print(*remarks, sep="\n")


def show_faces(notes: Mapping[str, Counter[str | None]]) -> None:
    _show(
        ["Person", "Rows", "Valid"],
        (
            [
                *(person, str(counts.total()), str(counts[None])),
                ", ".join(f"{note} ({count})" for note, count in counts.most_common() if note),
            ]
            for person, counts in notes.items()
        ),
        last="The others",
    )


def show_calibration(targets: Sequence[Result]) -> None:
    def errors(some: Sequence[Result], step: int) -> list[str]:
        all_px = [each["error_px"][step] for each in some]
        return [
            f"{fmean(each['error_deg'][step] for each in some):.2f}°",
            "" if None in all_px else f"{fmean(all_px):.0f} px",
        ]

    groups = {"({:g}, {:g})".format(*each["point_px"]): [each] for each in targets}
    _show(
        ["Target", "Frames", "Uncalibrated", "", "Calibrated on the others", ""],
        (
            [name, str(sum(each["frames"] for each in some)), *errors(some, 0), *errors(some, 1)]
            for name, some in (groups | {"Mean": list(targets)}).items()
        ),
    )
    if sum(each["error_deg"][1] - each["error_deg"][0] for each in targets) >= 0:
        print("On these targets calibration does not help, so predict is as good without it.")


def _interval_text(interval: Sequence[float] | None, form: str) -> str:
    if interval is None:
        return "one person"
    return " to ".join(form.format(end) for end in interval)


def _show_caveats(caveats: Iterable[str | None]) -> None:
    for caveat in filter(None, caveats):
        print(caveat if caveat.isprintable() else repr(caveat))


def _errors(result: Result) -> tuple[Result, str]:
    return (result["error_deg"], "°") if "error_deg" in result else (result["error_px"], " px")


def _show_count(result: Result) -> None:
    kind = " (synthetic)" if result["synthetic"] else ""
    print(f"People: {result['people']}{kind}. Samples: {result['samples']}.")


def _show(header: list[str], rows: Iterable[list[str]], last: str = "") -> None:
    """The first column is text, as is `last` if there is one. The rest are numbers."""
    columns = [Column(name, justify="right") for name in header[1:]] + [Column(last)] * bool(last)
    table = Table(Column(header[0], overflow="fold"), *columns, box=box.SIMPLE_HEAD)
    for row in rows:
        # A name from a table must not steer the terminal.
        table.add_row(*(cell if cell.isprintable() else repr(cell) for cell in row))
    width = None if sys.stdout.isatty() else 200  # so that a log has a line for each row
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
