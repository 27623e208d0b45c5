"""Put the gate's decision into a run's report."""

from gazeline.evaluation.pages.rendering import render
from gazeline.files import write_text
from gazeline.storage.config import layout
from gazeline.tracking.decision import COMPARISON_HEADER, Decision, comparison_rows, decision_text

_DECISION_MARK = "<!-- the gate's decision -->"  # in templates/report.html


def write_report(decision: Decision | None) -> None:
    """Write a run's report: the page that `evaluate` made, with the gate's decision in it."""
    page = layout.SCORED_REPORT.read_text(encoding="utf-8")
    if decision is not None:
        section = render(
            "decision.html",
            decision=decision,
            text=decision_text(decision),
            header=COMPARISON_HEADER,
            rows=comparison_rows(decision),
        )
        page = page.replace(_DECISION_MARK, section, 1)
    write_text(layout.REPORT, page)
