"""The stages. Each is a module with a function `run(params, ...)` and a script in `stages/`.

`storage.config.layout` has the paths that they read and write.
"""

import gc
import importlib
import sys
from contextlib import ExitStack

from gazeline.errors import exit_on_error
from gazeline.orchestration import stage_process
from gazeline.storage.params import load_params
from gazeline.workspace.upgrade import require_up_to_date


def run_stage(name: str) -> None:
    """Run the stage `name` with the script's arguments. All params are checked before it works."""
    stage = stage_process.running_stage()
    if stage:
        stage_process.keep_stage_log(stage)
    with exit_on_error(), ExitStack() as guards:
        require_up_to_date()
        if stage:
            load_params()  # gazeline explains a bad value better than DVC does
            guards.enter_context(stage_process.locked_stage())
            guards.enter_context(stage_process.timed_stage(stage))
            guards.enter_context(stage_process.unchanged_inputs(stage))
        params = load_params()
        # Imports make many objects and no garbage, and walking them is a third of a short stage.
        gc.disable()
        module = importlib.import_module(f"{__name__}.{name}")
        gc.freeze()
        gc.enable()
        module.run(params, *sys.argv[1:])
        gc.freeze()
