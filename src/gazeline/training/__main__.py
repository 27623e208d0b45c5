"""Train in a prepared workspace, with only torch, numpy, pyarrow, OpenCV and safetensors."""

import argparse
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from gazeline.errors import exit_on_error
from gazeline.files import read_json
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.training.distributed import process_group
from gazeline.training.jobs import train


def main() -> None:
    """Run the trainings that the command line names, in order."""
    parser = argparse.ArgumentParser("python -m gazeline.training", description=__doc__)
    parser.add_argument("params", type=Path, help="the JSON that `gazeline params` printed")
    parser.add_argument("trainings", nargs="+", help="pretrain, a fold's number, or final")
    arguments = parser.parse_args()
    with exit_on_error():
        try:
            params: Params = _from_json(Params, read_json(arguments.params))
        except (KeyError, TypeError, ValueError):
            parser.error(f"{arguments.params} is not what `gazeline params` prints")
        known = layout.trainings(params.split.folds)
        if not set(arguments.trainings) <= set(known):
            parser.error(f"the trainings are {', '.join(known)}")
        with process_group(params.compute):
            for name in arguments.trainings:
                train(name, params)


def _from_json(kind: Any, value: Any) -> Any:
    """Build nested dataclasses from JSON values, since a bare node has no pydantic to do it."""
    if get_origin(kind) is dict:
        _, member_kind = get_args(kind)
        return {key: _from_json(member_kind, member) for key, member in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        members = {field.name: _from_json(field.type, value[field.name]) for field in fields(kind)}
        return kind(**members)
    return value


if __name__ == "__main__":
    main()
