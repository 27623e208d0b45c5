"""Read, check and change `params.yaml`."""

import copy
import difflib
import io
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter

from gazeline.errors import GazelineError
from gazeline.files import write_text
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import SHIPPED_PATH, Params, watched_path_of

# Each param that the first release lacks, by its dotted key, with the value under which a workspace
# behaves as it did without that param. New workspaces get the value in params.yaml instead.
ADDED_PARAMS: dict[str, object] = {
    "normalize.setup.screen_px": [],
    "normalize.setup.screen_mm": [],
    "normalize.setup.camera": "",
    "normalize.setup.camera_at_mm": [],
    "normalize.setup.screen_pose": "",
    "normalize.setup.mirrored": False,
    "split.train_people": None,
    "synthesize.gazes_per_person": 1,
    "model.backbone": "resnet18",
    "model.head_pose": False,
    "model.initial_path": SHIPPED_PATH,
    "model.synthetic_scale": 0.1,
    "loss.landmark_weight": 0,
    "loss.group_weight": 0,
    "loss.head_pose_weight": 0,
    "augment.redirect_deg": 0,
    "augment.camera": False,
    "ship": {},
}

_SCHEMA = TypeAdapter(Params)
_MAX_BYTES = 2**20
_MAX_FOLDS = 1000
_MAX_ALIASES = 20  # nested aliases can make a small file expand enormously


def load_params(path: Path = layout.PARAMS) -> Params:
    """Read and check the params. An error names each unknown key and impossible value."""
    return _validate(_read(path), path)


def set_params(
    path: Path, changes: Mapping[str, object], check: Callable[[Params], None] = lambda params: None
) -> Params:
    """Change values in a params file, keep its comments, and return the new params.

    If any value is refused, none is written. Another `model.name` is refused if it would start from
    a gaze model that `changes` does not name.

    Args:
        path: The file to change.
        changes: The new values by dotted key, such as `{"train.epochs": 20}`. `split.folds` may be
            a number. Three keys also set the one that must go with them: `model.name` sets
            `normalize.patch`, `model.initial_weights` sets `model.initial_path`, and a
            `synthesize.source` of mesh sets `augment.camera`.
        check: A further test of the new params, which refuses them by raising an error.
    """
    document = _read(path)
    if design := DESIGNS.get(str(changes.get("model.name"))):
        changes = {"normalize.patch": design.patch, **changes}
    if changes.get("synthesize.source") == "mesh":
        changes = {"augment.camera": True, **changes}
    if start := changes.get("model.initial_weights"):
        changes = {"model.initial_path": watched_path_of(str(start)), **changes}
    model = document.get("model")
    former_design = model.get("name") if isinstance(model, dict) else None
    for key, value in changes.items():
        _set_value(document, key, value)
    params = _validate(document, path)
    if params.model.name != former_design and params.model.starts_from_model and not start:
        raise GazelineError(
            f"{params.model.name} would start from the gaze model {params.model.initial_weights}, "
            "and so borrow what another design has learnt, such as the eyeball's geometry. "
            "Also set model.initial_weights: to random, or to that model again if you mean to "
            "keep it. `gazeline init --model` makes a workspace with settings to match."
        )
    check(params)
    if changes:
        write_text(path, dump_yaml(document))
    return params


def _set_value(document: Any, key: str, value: object) -> None:
    if key not in _dotted_keys():
        raise GazelineError(_describe_unknown(key))
    # DVC can only repeat a stage over a list, but people think of a number of folds.
    if key == "split.folds" and isinstance(value, int) and value <= _MAX_FOLDS:
        value = list(range(value))
    *sections, name = key.split(".")
    parent = document
    for section in sections:
        if not isinstance(parent.get(section), dict):
            parent[section] = {}
        parent = parent[section]
    parent[name] = value


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """Turn texts such as `train.epochs=20` into changes. Values are YAML, but a path stays text."""
    changes: dict[str, object] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise GazelineError(f"{assignment!r} is not KEY=VALUE, as in train.epochs=20.")
        if key.endswith((".path", ".initial_weights")):
            changes[key] = value
        else:
            changes[key] = parse_yaml(value, f"The value of {key}")
    return changes


class _Representer(RoundTripRepresenter):
    """It writes None as `null`, where ruamel would leave a blank that looks like a lost value."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def _yaml() -> YAML:
    yaml = YAML()  # YAML 1.2, as DVC reads it: 1e-5 is a number
    yaml.Representer = _Representer
    yaml.default_flow_style = None  # a list of plain values stays on one line
    yaml.width = 4096  # so that no line is wrapped
    return yaml


def dump_yaml(document: Any) -> str:
    """Write what `parse_yaml` read back as text, with its comments."""
    text = io.StringIO()
    _yaml().dump(document, text)
    return text.getvalue()


def parse_yaml(text: str, origin: str) -> Any:
    """Read YAML with its comments. `origin` names the text in an error."""
    try:
        if _has_too_many_aliases(text):
            raise GazelineError(f"{origin} has over {_MAX_ALIASES} aliases. Write the values out.")
        return _yaml().load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}," if mark else ""
        problem = getattr(error, "problem", error)
        raise GazelineError(f"{origin}{where} is not valid YAML: {problem}.") from None


def _has_too_many_aliases(text: str) -> bool:
    if text.count("*") <= _MAX_ALIASES:  # each starts with one, so this saves a slow parse
        return False
    return sum(isinstance(event, AliasEvent) for event in _yaml().parse(text)) > _MAX_ALIASES


def _read(path: Path) -> Any:
    if not path.is_file():
        raise GazelineError(f"{path} is missing. Go to a workspace, or make one: gazeline init DIR")
    if path.stat().st_size > _MAX_BYTES:
        raise GazelineError(f"{path} is over 1 MiB, so it is not gazeline's params.")
    try:
        document = parse_yaml(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise GazelineError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(document, dict):
        raise GazelineError(f"{path} holds no keys. Restore it: git checkout {path.name}")
    return document


def _validate(document: Any, path: Path) -> Params:
    params = _parse(_with_added_params(document), str(path))
    for key, model in params.ablation.items():
        if model.settings:  # they are held to the same types and bounds
            varied = asdict(params.for_model(replace(model, settings={})))
            for section, values in model.settings.items():
                varied[section] |= values
            _parse(varied, f"ablation.{key} in {path}")
    return params


def _parse(document: Any, origin: str) -> Params:
    # Strict JSON mode takes a list for a pair and 1 for 1.0, but never `true` or "3" for a number.
    text = json.dumps(document, default=str, skipkeys=True)
    try:
        return _SCHEMA.validate_json(text, strict=True)
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(problem)}" for problem in error.errors())
        raise GazelineError(f"{origin} is refused:\n{problems}") from None


def _with_added_params(document: Any) -> Any:
    """Fill in what an older file lacks, so that it can be read before its workspace is upgraded."""
    document = copy.deepcopy(document)
    for key, value in ADDED_PARAMS.items():
        *sections, name = key.split(".")
        parent = document
        for section in sections:
            if isinstance(parent, dict):  # anything else is refused by name afterwards
                parent = parent.setdefault(section, {})
        if isinstance(parent, dict):
            parent.setdefault(name, value)
    return document


def _describe(problem: ErrorDetails) -> str:
    """Turn one of pydantic's errors into a sentence that starts with the dotted key."""
    key = ".".join(map(str, problem["loc"]))
    match problem["type"]:
        case "unexpected_keyword_argument":
            return _describe_unknown(key)
        case "missing":
            return f"{key} is missing."
        case "value_error":  # from a section's own check, whose message starts with its field
            message = problem["ctx"]["error"]
            return f"{key}.{message}." if key else f"{message}."
        case "literal_error" if key == "model.name" and ":" in str(problem["input"]):
            return f"{key} must be a built-in model. For your own: gazeline ablate module:Class"
    return f"{key} is {json.dumps(problem['input'], ensure_ascii=False)}. {problem['msg']}."


def _describe_unknown(key: str) -> str:
    message = f"{key} is not a param."
    if similar := difflib.get_close_matches(key, _dotted_keys(), n=1):
        message += f" Did you mean {similar[0]}?"
    return message


def _dotted_keys(section: Any = Params, prefix: str = "") -> list[str]:
    """List every key that holds a value, such as `train.epochs`."""
    keys = []
    for field in fields(section):
        key = prefix + field.name
        if is_dataclass(field.type):
            keys += _dotted_keys(field.type, f"{key}.")
        else:
            keys.append(key)
    return keys
