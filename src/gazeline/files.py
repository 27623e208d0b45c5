"""Writing files whole, and naming content by its hash."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent


@contextmanager
def atomic_write(path: Path, *, hidden: bool = True) -> Iterator[Path]:
    """Yield a path beside `path` that takes its place only if the block ends well.

    A killed process leaves that file behind, so one that shows faces should not be `hidden`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = partial_of(path) if hidden else path.with_name(f"{path.name}.partial")
    try:
        yield aside
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as aside:
        aside.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values and, where a part is a path, of that file's bytes."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(json.dumps(part, sort_keys=True).encode())
    return total.hexdigest()


def code_digest(*names: str) -> str:
    """A hash of the source of the named subpackages and .py files; "." is all of gazeline."""
    files: list[Path] = []
    for name in names:
        path = PACKAGE / name
        files += [path] if path.suffix == ".py" else sorted(path.rglob("*.py"))
    return digest(*files)
