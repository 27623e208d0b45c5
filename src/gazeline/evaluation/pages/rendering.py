"""Render the templates as self-contained HTML pages."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from gazeline.files import write_text

if TYPE_CHECKING:  # the publish stage renders no figure, and matplotlib is slow to import
    from matplotlib.figure import Figure


def write_page(template: str, path: Path, **facts: object) -> None:
    """Fill one of `templates/` with the facts, and write it to `path`."""
    write_text(path, render(template, **facts))


def render(template: str, **facts: object) -> str:
    """Fill one of `templates/`. Text is escaped, and the filter `png` embeds a figure."""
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
