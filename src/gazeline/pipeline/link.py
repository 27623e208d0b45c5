"""The first stage: supply what git does not, in a fresh clone or in an experiment's copy.

DVC refuses to start a stage whose dependencies are missing, so every other stage follows this one.
"""

import shutil
from pathlib import Path

from gazeline.files import write_text
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.workspace.template import link_package


def run(params: Params) -> None:
    link_package(Path())
    main = layout.main_workspace().resolve()
    if main != Path.cwd().resolve():
        _borrow_from(main, params)
    write_text(layout.LINKED, "src/gazeline is a link to the installed package.\n")


def _borrow_from(main: Path, params: Params) -> None:
    """Give the copy in which `dvc exp run --temp` works the data and people of its workspace."""
    for path in map(Path, [*params.data_paths, params.model.initial_path]):
        if not path.exists() and (main / path).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # a link from before the workspace was moved
            path.symlink_to((main / path).resolve(), target_is_directory=True)
    if (main / layout.FOLDS).exists() and not layout.FOLDS.exists():
        shutil.copyfile(main / layout.FOLDS, layout.FOLDS)
    # Someone may have been forgotten while the experiment waited in the queue.
    shutil.copyfile(main / layout.FORGOTTEN, layout.FORGOTTEN)
