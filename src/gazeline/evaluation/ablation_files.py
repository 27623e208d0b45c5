"""Write the ablation's comparisons for use in a paper: as CSV, as LaTeX and as figures."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import polars as pl

from gazeline.evaluation.labels import ablation_cells, ablation_titles
from gazeline.evaluation.pages.figures import ablation_figure
from gazeline.files import atomic_write, write_text
from gazeline.storage.outputs import LISTING, listed_files
from gazeline.storage.tables.delimited import write_delimited

type Comparison = Mapping[str, Any]  # what `ablation.compare_models` returns, and any `caveat`

_CSV_SCHEMA = {
    **dict.fromkeys(("dataset", "model"), pl.String),
    **dict.fromkeys(("people", "seeds"), pl.Int64),
    **dict.fromkeys(("error_deg", "sd_deg", "error_low_deg", "error_high_deg"), pl.Float64),
    "both_eyes_error_deg": pl.Float64,
    "against": pl.String,
    **dict.fromkeys(("difference_deg", "difference_low_deg", "difference_high_deg"), pl.Float64),
    "caveat": pl.String,
}
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the end of a row, this and * would be read as its options
        "*": "{*}",
        "\n": " ",
        "°": r"$^\circ$",
        "±": r"$\pm$",
    }
)
_PNG_DPI = 200


def write_ablation_files(comparisons: Mapping[str, Comparison], folder: Path) -> None:
    """Write `table.csv`, `table.tex`, and a PDF and a PNG for each dataset, given by its label."""
    stems = [_figure_stem(number, dataset) for number, dataset in enumerate(comparisons, 1)]
    figures = [f"{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")]
    # The listing comes first, so that it also has the files of a write that is killed.
    write_text(folder / LISTING, "\n".join(["table.csv", "table.tex", *figures, ""]))
    write_delimited(_table(comparisons), folder / "table.csv")
    write_text(folder / "table.tex", _latex(comparisons))
    for stem, (dataset, comparison) in zip(stems, comparisons.items(), strict=True):
        figure = ablation_figure(comparison, dataset)
        with atomic_write(folder / f"{stem}.png") as path:
            figure.savefig(path, format="png", dpi=_PNG_DPI)
        # Publishers refuse the default Type 3 fonts. Without a date, equal inputs give equal bytes.
        with atomic_write(folder / f"{stem}.pdf") as path, mpl.rc_context({"pdf.fonttype": 42}):
            figure.savefig(path, format="pdf", metadata={"CreationDate": None})


def remove_ablation_files(folder: Path) -> None:
    """Delete what `write_ablation_files` wrote, and leave any other file in that folder."""
    for path in listed_files(folder):
        path.unlink()


def _figure_stem(number: int, dataset: str) -> str:
    """The number keeps apart two datasets of one name."""
    name = dataset.partition(",")[0]
    return "-".join([str(number), *re.findall(r"\w+", name, re.ASCII)])


def _table(comparisons: Mapping[str, Comparison]) -> pl.DataFrame:
    rows = []
    for dataset, comparison in comparisons.items():
        models = comparison["models"]
        for scores in models.values():
            row = scores | {
                "dataset": dataset,
                "model": scores["label"],
                "people": comparison["people"],
                "seeds": len(scores["seeds"]),
                "against": models[comparison["against"]]["label"],
                "caveat": comparison.get("caveat"),
            }
            if comparison["people"] > 1:
                row["error_low_deg"], row["error_high_deg"] = scores["interval_95"]
                interval_deg = scores["difference_interval_95"]
                row["difference_low_deg"], row["difference_high_deg"] = interval_deg
            rows.append(row)
    return pl.DataFrame(rows, _CSV_SCHEMA)


def _latex(comparisons: Mapping[str, Comparison]) -> str:
    """Return one `tabular`, with a block of rows for each dataset."""
    titles = ablation_titles(next(iter(comparisons.values())))
    lines = [
        r"% This needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{l{'r' * (len(titles) - 1)}}}",
        r"\toprule",
        _latex_row(titles),
    ]
    for dataset, comparison in comparisons.items():
        name = dataset.translate(_LATEX)
        lines += [r"\midrule", rf"\multicolumn{{{len(titles)}}}{{l}}{{\textit{{{name}}}}} \\"]
        lines += [_latex_row(cells) for cells in ablation_cells(comparison)]
        if comparison.get("caveat"):
            note = rf"\footnotesize {comparison['caveat'].translate(_LATEX)}"
            lines.append(rf"\multicolumn{{{len(titles)}}}{{p{{0.9\linewidth}}}}{{{note}}} \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_row(cells: list[str]) -> str:
    name, *numbers = (cell.translate(_LATEX) for cell in cells)
    return " & ".join([name, *(text.replace("-", "$-$") for text in numbers)]) + r" \\"
