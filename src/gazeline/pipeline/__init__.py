"""The stages. Each is a module with a function `run(params, ...)` and a script in `stages/`.

`storage.config.layout` has the paths that they read and write.
"""

import gc
import importlib
import sys
from contextlib import ExitStack

from gazeline.errors import exit_on_error
from gazeline.machine import abrupt_ctrl_c, quick_imports


def run_stage(name: str) -> None:
    """Run the stage `name` with the script's arguments. All params are checked before it works."""
    with exit_on_error(), ExitStack() as guards:
        with abrupt_ctrl_c(), quick_imports():
            from gazeline.orchestration import stage_process  # noqa: PLC0415
            from gazeline.storage.params import load_params  # noqa: PLC0415
            from gazeline.workspace.upgrade import require_up_to_date  # noqa: PLC0415

            stage = stage_process.running_stage()
            if stage:
                stage_process.keep_stage_log(stage)
            require_up_to_date()
            if stage:
                load_params()  # gazeline explains a bad value better than DVC does
                guards.enter_context(stage_process.locked_stage())
                guards.enter_context(stage_process.timed_stage(stage))
                guards.enter_context(stage_process.watched_stage(stage))
            params = load_params()
            _import_pyarrow_alone()
            module = importlib.import_module(f"{__name__}.{name}")
        module.run(params, *sys.argv[1:])
        gc.freeze()


class _PandasHider:
    """An import hook under which pandas seems not to be installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _import_pyarrow_alone() -> None:
    """Hide pandas while pyarrow looks for it, which it does once, or each stage would import it."""
    hider = _PandasHider()
    sys.meta_path.insert(0, hider)
    try:
        importlib.import_module("pyarrow").array([0])
    finally:
        sys.meta_path.remove(hider)
