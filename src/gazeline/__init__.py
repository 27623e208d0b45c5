"""Train eye-gaze estimators and correct their per-person error.

Each public name is imported when it is first used, so that `import gazeline` takes no time.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gazeline.errors import GazelineError
    from gazeline.evaluation.movements import to_pymovements
    from gazeline.evaluation.table import compare_tables, evaluate_table
    from gazeline.inference.calibration import calibrate
    from gazeline.inference.dataset import predict_dataset
    from gazeline.inference.estimator import GazeEstimator
    from gazeline.inference.export import export_model
    from gazeline.inference.predict import predict
    from gazeline.inference.rig import Rig
    from gazeline.recorder.record import record
    from gazeline.refinement.refine import refine
    from gazeline.refinement.stream import Stream
    from gazeline.workspace.create import init_workspace
    from gazeline.workspace.run import run_workspace

__version__ = "0.2.0"

__all__ = [
    "GazeEstimator",
    "GazelineError",
    "Rig",
    "Stream",
    "calibrate",
    "compare_tables",
    "evaluate_table",
    "export_model",
    "init_workspace",
    "predict",
    "predict_dataset",
    "record",
    "refine",
    "run_workspace",
    "to_pymovements",
]

_MODULE_OF = {
    "GazeEstimator": "inference.estimator",
    "GazelineError": "errors",
    "Rig": "inference.rig",
    "Stream": "refinement.stream",
    "calibrate": "inference.calibration",
    "compare_tables": "evaluation.table",
    "evaluate_table": "evaluation.table",
    "export_model": "inference.export",
    "init_workspace": "workspace.create",
    "predict": "inference.predict",
    "predict_dataset": "inference.dataset",
    "record": "recorder.record",
    "refine": "refinement.refine",
    "run_workspace": "workspace.run",
    "to_pymovements": "evaluation.movements",
}

if not TYPE_CHECKING:  # a type checker that saw this function would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'gazeline' has no attribute {name!r}")
        return getattr(importlib.import_module(f"gazeline.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
