"""Self-contained HTML pages."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from gazeline.files import write_text
from gazeline.storage import layout
from gazeline.tracking.decision import COMPARISON_HEADER, Decision, comparison_rows, decision_text

_DECISION_MARK = "<!-- the gate's decision -->"  # in templates/report.html


def write_page(template: str, path: Path, **facts: object) -> None:
    """Fill one of `templates/`. Text is escaped, and figures are embedded."""
    write_text(path, _render(template, **facts))


def write_report(decision: Decision | None) -> None:
    """Write a run's report: the page that `evaluate` made, with the gate's decision in it."""
    page = layout.SCORED_REPORT.read_text(encoding="utf-8")
    if decision is not None:
        section = _render(
            "decision.html",
            decision=decision,
            text=decision_text(decision),
            header=COMPARISON_HEADER,
            rows=comparison_rows(decision),
        )
        page = page.replace(_DECISION_MARK, section, 1)
    write_text(layout.REPORT, page)


def _render(template: str, **facts: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["png"] = _data_uri
    return environment.get_template(template).render(facts)


def _data_uri(figure: Figure, dpi: int = 150) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi)
    figure.set_layout_engine("none")  # so that a figure is the same on every page
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
