"""Write files atomically, and hash their content."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent


@contextmanager
def atomic_write(path: Path, *, hidden: bool = True) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it only if the block raises nothing.

    A killed process leaves the temporary file behind, so one that shows faces must not be `hidden`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_of(path) if hidden else path.with_name(f"{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def partial_of(path: Path) -> Path:
    """Return the hidden temporary file that `atomic_write` uses for `path`."""
    return path.with_name(f".{path.name}.partial")


def write_text(path: Path, text: str) -> None:
    """Write text atomically, as UTF-8."""
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    """Write indented JSON atomically. NaN and infinity raise an error, since JSON has neither."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON file, whatever the locale's encoding is."""
    return json.loads(path.read_bytes())


def digest(*parts: object) -> str:
    """Return one SHA-256, in hex, of JSON values and, for each `Path`, of that file's bytes."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(json.dumps(part, sort_keys=True).encode())
    return total.hexdigest()


def code_digest(*names: str) -> str:
    """Hash the source of the named subpackages and .py files. The name "." is all of gazeline."""
    files: list[Path] = []
    for name in names:
        path = PACKAGE / name
        if path.suffix == ".py":
            files.append(path)
        else:
            files += sorted(path.rglob("*.py"))
    return digest(*files)
