"""Model URIs, such as models:/gazeline@champion. MLflow is imported only if one is given."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path


def is_model_uri(model: Path | str) -> bool:
    return str(model).startswith("models:/")


def local_model(model: Path | str) -> AbstractContextManager[Path]:
    """Yield a model's path. A URI is looked up in the workspace that is the current folder."""
    if not is_model_uri(model):
        return nullcontext(Path(model))
    from gazeline.tracking.registry import fetched_model  # noqa: PLC0415

    return fetched_model(str(model))
