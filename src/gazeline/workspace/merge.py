"""Combine a user's copy of a template file with the template's new version.

Each function takes three texts: `base`, from which the user's copy derives; `current`, that copy;
and `new`, the template as it is now.
"""

import subprocess
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gazeline.errors import GazelineError
from gazeline.storage.config import layout
from gazeline.storage.params import ADDED_PARAMS, dump_yaml, parse_yaml

_LABELS = ("yours", "old gazeline", "new gazeline")
_MAX_CONFLICTS = 127  # git's exit status counts the conflicts up to this, and above it is an error


def merge_file(name: str, base: str, current: str, new: str) -> tuple[str, str | None]:
    """Return the merged text and, if it holds a conflict, a description of the first."""
    # Where both sides add patterns at one place in an ignore file, both are wanted.
    options = ["--union"] if name in (".gitignore", ".dvcignore") else []
    text, conflict = _merge_lines(base, current, new, options)
    if name != "dvc.yaml":
        return text, conflict
    if conflict:
        with suppress(GazelineError):  # where the user's file is not YAML, the conflict stands
            return _merge_stages(base, current, new), None
        return text, conflict
    try:
        parse_yaml(text, "the merged file")
    except GazelineError as error:  # as when the user has a stage of the same name as a new one
        return text, str(error).removesuffix(".")
    return text, None


def _merge_lines(base: str, current: str, new: str, options: list[str]) -> tuple[str, str | None]:
    with tempfile.TemporaryDirectory() as scratch:
        for label, text in zip(_LABELS, (current, base, new), strict=True):
            Path(scratch, label).write_text(text, encoding="utf-8", errors="surrogateescape")
        done = subprocess.run(
            ["git", "merge-file", "--stdout", *options, *_LABELS],
            cwd=scratch,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            check=False,
        )
    if not 0 <= done.returncode <= _MAX_CONFLICTS:
        raise GazelineError(f"git could not merge a file: {done.stderr.strip()}")
    if done.returncode == 0:
        return done.stdout, None
    first_line = done.stdout.partition(f"<<<<<<< {_LABELS[0]}\n")[2].lstrip().partition("\n")[0]
    if first_line.startswith("======="):
        return done.stdout, "it changes lines that you removed or moved"
    return done.stdout, f"it differs from your line `{first_line.strip()}`"


def _merge_stages(base: str, current: str, new: str) -> str:
    """Merge `dvc.yaml` in one layout, with the user's own stages set aside and then put last.

    `dvc stage add` lays the whole file out anew, and a user's stage may stand just where the
    template has changed. Neither is a real conflict.
    """
    documents = [parse_yaml(text, "dvc.yaml") for text in (base, current, new)]
    if not all(isinstance(document, dict) and document.get("stages") for document in documents):
        raise GazelineError("dvc.yaml has no stages.")
    base_stages, stages, new_stages = (document["stages"] for document in documents)
    own_names = [name for name in stages if name not in base_stages and name not in new_stages]
    own_stages = {name: stages.pop(name) for name in own_names}
    base, current, new = map(dump_yaml, documents)
    text, conflict = _merge_lines(base, current, new, [])
    if conflict:
        raise GazelineError(conflict)
    merged = parse_yaml(text, "dvc.yaml")
    merged["stages"].update(own_stages)
    return dump_yaml(merged)


def add_params(base: str, current: str, new: str) -> tuple[str, list[str]]:
    """Return the params with each new key and its comments added, and those keys.

    No existing line changes, so an old workspace keeps its values even where a default has moved.
    """
    name = str(layout.PARAMS)
    known, present = (parse_yaml(text, name) for text in (base, current))
    if not isinstance(present, dict):
        raise GazelineError(f"{name} holds no keys. Restore it: git checkout {name}")
    template = parse_yaml(new, name)
    for key, value in ADDED_PARAMS.items():
        *sections, last = key.split(".")
        parent = template
        for section in sections:
            parent = parent[section]
        parent[last] = value
    source = dump_yaml(template)

    paths = list(_new_keys(known or {}, present, template))
    for path in paths:
        first, end, _ = _lines_of(source, path)
        block = textwrap.dedent("\n".join(source.splitlines()[first:end]))
        try:
            current = _append(current, path[:-1], block)
        except YAMLError:
            raise GazelineError(
                f"{name} has no plain block of keys to which {'.'.join(path)} could be added. "
                f"Add this there yourself:\n{block}"
            ) from None
    return current, [".".join(path) for path in paths]


def _new_keys(known: Any, present: Any, template: Any) -> Iterator[tuple[str, ...]]:
    """Yield the path of each key that neither the old template nor the user's file has."""
    for key, value in template.items():
        if key not in present and key not in known:
            yield (key,)
        elif isinstance(value, dict) and isinstance(present.get(key), dict):
            for path in _new_keys(known.get(key, {}), present[key], value):
                yield (key, *path)


def _append(text: str, section: tuple[str, ...], block: str) -> str:
    """Add a block of YAML after the last key of a section, indented like that key."""
    mapping = YAML().load(text)
    for key in section:
        mapping = mapping[key]
    if not mapping or mapping.fa.flow_style():
        raise YAMLError
    _, end, indent = _lines_of(text, (*section, list(mapping)[-1]))
    lines = text.splitlines()
    lines.insert(end, textwrap.indent(block, " " * indent) if section else f"\n{block}")
    text = "\n".join(lines) + "\n"
    YAML().load(text)
    return text


def _lines_of(text: str, path: tuple[str, ...]) -> tuple[int, int, int]:
    """Return the range of a key's lines, with the comments just above it, and its indentation."""
    node = YAML().compose(text)
    for name in path:
        key, node = next(pair for pair in node.value if pair[0].value == name)
    last_key = key
    # A block's own end lies after the comments that follow it, so take that of its last value.
    while node.id != "scalar" and not node.flow_style:
        last_key, node = node.value[-1] if node.id == "mapping" else (last_key, node.value[-1])
    if node.value == "" and not node.style:  # a blank value is marked where the next key begins
        node = last_key
    lines, first = text.splitlines(), key.start_mark.line
    while first > 0 and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return first, node.end_mark.line + 1, key.start_mark.column
