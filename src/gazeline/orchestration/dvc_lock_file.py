"""Record finished stages in `dvc.lock`, with the bytes that DVC itself would write.

After every stage, DVC parses and writes the whole file in pure Python, which for five folds takes
longer than a small stage does. It also writes in place, so a kill can cut the file short.
"""

from pathlib import Path
from typing import Any

from dvc.stage import PipelineStage
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import dumps_yaml, loads_yaml

from gazeline.files import write_text

_STAGES_LINE = "stages:\n"


class LockFile:
    """A lock file, which keeps the text of each entry so that only a new one has to be made."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written: str | None = None
        self._head = ""  # all that the file has besides its stages
        self._entries: dict[str, str] = {}

    def record(self, stage: PipelineStage) -> None:
        """Add or replace a stage's entry, atomically. The caller must hold DVC's lock."""
        text = self._path.read_text(encoding="utf-8") if self._path.exists() else ""
        if text != self._written:  # this is the first stage, or another process has written since
            contents = loads_yaml(text) or {"schema": "2.0"}
            self._entries = _entries_of(contents.pop("stages", {}))
            self._head = dumps_yaml(contents)
        self._entries |= _entries_of(to_lockfile(stage))
        self._written = self._head + _STAGES_LINE + "".join(self._entries.values())
        write_text(self._path, self._written)


def _entries_of(stages: dict[str, Any]) -> dict[str, str]:
    return {
        name: dumps_yaml({"stages": {name: entry}}).removeprefix(_STAGES_LINE)
        for name, entry in stages.items()
    }
