"""Self-contained HTML pages."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from gazeline.files import write_text


def write_page(template: str, path: Path, **facts: object) -> None:
    """Fill one of `templates/`. Text is escaped, and figures are embedded."""
    write_text(path, render(template, **facts))


def render(template: str, **facts: object) -> str:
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
