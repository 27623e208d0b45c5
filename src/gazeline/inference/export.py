"""`export_model` writes a model as one ONNX file, which docs/files.md describes."""

from pathlib import Path

from gazeline.files import atomic_write
from gazeline.storage.card import SHIPPED, SHIPPED_MODEL
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.tracking.model_uri import local_model


def export_model(folder: Path | str, path: Path | str) -> None:
    """Write a published model as one ONNX file, whole or not at all.

    The file serves `predict`, `calibrate` and `refine` as the folder does. It holds the model's
    card and its person transform, and `predict` needs no torch for it.

    Args:
        folder: A published model's folder, the name `shipped`, or a URI in the current workspace's
            registry, such as `models:/gazeline@champion`.
        path: The `.onnx` file to write. An existing one is replaced.

    Raises:
        GazelineError: The model is missing or damaged, or `path` lies in a stage's output, which
            the next run would delete.

    Example:
        Export a workspace's model, and use the file::

            import gazeline

            gazeline.export_model("outputs/model", "gaze.onnx")
            estimator = gazeline.GazeEstimator("gaze.onnx")
    """
    check_outside_stage_outputs(path)
    with local_model(folder) as local:
        if local == SHIPPED:
            content = SHIPPED_MODEL.read_bytes()
        else:
            from gazeline.inference.tracing import to_onnx  # noqa: PLC0415 (it imports torch)

            content = to_onnx(local, with_transform=True)
    with atomic_write(Path(path)) as temporary:
        temporary.write_bytes(content)
