"""Notice inputs that change while a stage runs.

DVC hashes a stage's inputs after it ends, so it would file the old result under the new inputs.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gazeline.errors import TransientError
from gazeline.storage import layout
from gazeline.storage.params import load_params

# The stages that repeat over a mapping in the params.
_MAPPINGS = {"ablate": "ablation", "train_on": "train_on", "test_on": "test_on"}


@contextmanager
def steady_inputs() -> Iterator[None]:
    """Fail the running DVC stage if a param or a file that it lists changes inside the block."""
    stage = os.environ.get("DVC_STAGE")
    before = _snapshot(stage) if stage else {}
    yield
    after = _snapshot(stage) if stage else {}
    if changed := sorted(name for name in before | after if before.get(name) != after.get(name)):
        raise TransientError(f"{changed[0]} changed while {stage} was running. Run it again.")


def _snapshot(stage: str) -> dict[str, object]:
    """The value of each of the stage's params, and the size and time of each of its files."""
    pipeline = YAML(typ="safe").load(Path("dvc.yaml"))
    name, _, item = stage.partition("@")
    definition = pipeline["stages"][name].get("do", pipeline["stages"][name])
    params = asdict(load_params())
    members = params[_MAPPINGS[name]] if name in _MAPPINGS else {}
    loop = {"key": item, "item": members.get(item, item)}
    values: Any = reduce(dict.__or__, pipeline.get("vars", []), params | loop)

    def value_of(key: str) -> Any:
        return reduce(getitem, key.split("."), values)

    def filled(text: str) -> str:
        return re.sub(r"\$\{(.+?)\}", lambda match: str(value_of(match[1])), text)

    snapshot: dict[str, object] = {}
    for key in definition.get("params", []):
        if isinstance(key, str):
            snapshot[filled(key)] = value_of(filled(key))
        else:
            snapshot[str(layout.PARAMS)] = params
    for dep in definition.get("deps", []):
        root = Path(filled(dep))
        for path in (root, *root.rglob("*")):
            if path.is_file() and not {"__pycache__", ".DS_Store"} & set(path.parts):
                snapshot[str(path)] = (path.stat().st_size, path.stat().st_mtime_ns)
    return snapshot
