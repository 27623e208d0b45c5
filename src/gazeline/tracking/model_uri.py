"""Models by name: `shipped`, or a URI such as models:/gazeline@champion, which needs MLflow."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from gazeline.storage.card import SHIPPED

SHIPPED_NAME = "shipped"  # A folder of this name is given as ./shipped, or as a `Path`.


def is_model_uri(model: Path | str) -> bool:
    return str(model).startswith("models:/")


def local_model(model: Path | str) -> AbstractContextManager[Path]:
    """Yield a model's path. A URI is looked up in the workspace that is the current folder."""
    if model == SHIPPED_NAME:
        return nullcontext(SHIPPED)
    if not is_model_uri(model):
        return nullcontext(Path(model))
    from gazeline.tracking.registry import fetched_model  # noqa: PLC0415

    return fetched_model(str(model))
