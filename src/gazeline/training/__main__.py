"""Train in a prepared workspace, with only torch, numpy, pyarrow, OpenCV and safetensors."""

import argparse
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from gazeline.errors import exit_on_error
from gazeline.files import read_json
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.training.distributed import process_group
from gazeline.training.jobs import train


def main() -> None:
    parser = argparse.ArgumentParser("python -m gazeline.training", description=__doc__)
    parser.add_argument("params", type=Path, help="the JSON that `gazeline params` printed")
    parser.add_argument("trainings", nargs="+", help="pretrain, a fold's number, or final")
    arguments = parser.parse_args()
    with exit_on_error():
        try:
            params: Params = _build(Params, read_json(arguments.params))
        except (KeyError, TypeError, ValueError):
            parser.error(f"{arguments.params} is not what `gazeline params` prints")
        known = layout.trainings(params.split.folds)
        if not set(arguments.trainings) <= set(known):
            parser.error(f"the trainings are {', '.join(known)}")
        with process_group(params.compute):
            for name in arguments.trainings:
                train(name, params)


def _build(kind: Any, value: Any) -> Any:
    if get_origin(kind) is dict:
        return {key: _build(get_args(kind)[1], member) for key, member in value.items()}
    if not is_dataclass(kind) or not isinstance(kind, type):
        return value
    return kind(**{field.name: _build(field.type, value[field.name]) for field in fields(kind)})


if __name__ == "__main__":
    main()
