"""The stages. Each is a module with a `run(params, ...)`, whose paths are in `storage.layout`."""

import gc
import importlib
import sys

from gazeline.errors import exit_on_error
from gazeline.orchestration.input_guard import steady_inputs
from gazeline.orchestration.lock import stage_custody
from gazeline.orchestration.stage_logs import keep_stage_log, timing_stage
from gazeline.storage.params import load_params
from gazeline.workspace.upgrade import require_up_to_date


def run_stage(name: str) -> None:
    """What every script in `stages/` calls. All params are checked before any stage works."""
    keep_stage_log()
    with exit_on_error():
        require_up_to_date()
    with exit_on_error(), stage_custody(), steady_inputs(), timing_stage():
        params = load_params()
        # Imports make many objects and no garbage, and walking them is a third of a short stage.
        gc.disable()
        stage = importlib.import_module(f"{__name__}.{name}")
        gc.freeze()
        gc.enable()
        stage.run(params, *sys.argv[1:])
        gc.freeze()
