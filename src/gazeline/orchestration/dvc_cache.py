"""Delete gazeline's results from DVC's cache, and nothing that the user put there.

`dvc gc` would also delete old versions of the user's own files, so objects are picked one by one.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from dvc.exceptions import DvcException
from dvc.repo import Repo
from ruamel.yaml import YAML

from gazeline.files import atomic_write
from gazeline.orchestration.dvc_stages import open_repository
from gazeline.storage.config import layout

_HEAD_BYTES = 400  # enough to tell a report or a card


@dataclass
class CacheRemains:
    """What `drop_results` has had to leave."""

    is_shared: bool = False  # the cache lies outside the workspace, so nothing was deleted
    remotes: list[str] = field(default_factory=list)
    own_paths: set[Path] = field(default_factory=set)  # all that the user has put under DVC
    copies: set[Path] = field(default_factory=set)  # those that hold a copy of a deleted result
    has_unclaimed: bool = False  # the cache has files that neither gazeline nor any commit names


def drop_results(workspace: Path) -> CacheRemains:
    """Delete every cached result that was made from real people, so that its stage runs again."""
    with open_repository(workspace) as repository, repository.lock:
        remains = CacheRemains(remotes=list(repository.config["remote"]))
        cache = Path(repository.cache.local_cache_dir)
        if cache.resolve().is_relative_to(workspace.resolve()):
            _drop_objects(repository, cache, remains)
        else:
            remains.is_shared = True
        _drop_from_lock(workspace / layout.DVC_LOCK)
    return remains


def _drop_objects(repository: Repo, cache: Path, remains: CacheRemains) -> None:
    objects = {path.parent.name + path.name: path for path in cache.glob("files/md5/??/*")}
    entries = {path: YAML(typ="safe").load(path) for path in cache.glob("runs/*/*/*")}
    outputs = set(_outputs_of_every_revision(repository))
    for entry in entries.values():
        outputs |= {(Path(out["path"]), out["md5"]) for out in _outs(entry)}

    doomed: set[str] = set()
    kept: dict[Path, set[str]] = {}
    for path, md5 in outputs:
        if _is_within(path, layout.FROM_PEOPLE):
            doomed |= _with_members(md5, objects)
        else:
            kept.setdefault(path, set()).update(_with_members(md5, objects))
    needed = set().union(*kept.values())
    # DVC keeps no list of a stage that has uncached outputs, so its old ones are told by content.
    for md5 in objects.keys() - doomed - needed:
        if _is_result(objects[md5]):
            doomed |= _with_members(md5, objects)

    remains.own_paths = {path for path in kept if not _is_within(path, layout.FROM_NOBODY)}
    remains.copies = {path for path in remains.own_paths if kept[path] & doomed & objects.keys()}
    remains.has_unclaimed = bool(objects.keys() - doomed - needed)
    for md5 in sorted((doomed - needed) & objects.keys(), key=lambda md5: md5.endswith(".dir")):
        objects[md5].unlink()  # listings go last, so that a repeat can still find their members
    for path, entry in entries.items():
        if _is_from_people(entry):
            path.unlink()


def _outputs_of_every_revision(repository: Repo) -> Iterator[tuple[Path, str]]:
    """Yield each output's path and hash, in the workspace and in every commit and experiment."""
    for _ in repository.brancher(all_commits=True, all_experiments=True):
        try:
            outs = list(repository.index.outs)
        except DvcException:
            continue  # a commit whose pipeline does not load
        for out in outs:
            if out.use_cache and out.hash_info.value:
                yield Path(out.fs.relpath(out.fs_path, repository.root_dir)), out.hash_info.value


def _with_members(md5: str, objects: dict[str, Path]) -> set[str]:
    """Return an object's hash and, if it is a folder's listing, those of its files."""
    if not md5.endswith(".dir") or md5 not in objects:
        return {md5}
    return {md5, *(member["md5"] for member in json.loads(objects[md5].read_bytes()))}


def _is_result(path: Path) -> bool:
    """Tell whether a cached file is a report, a model's folder or card, or a run's predictions."""
    if path.suffix == ".dir":
        names = {member["relpath"] for member in json.loads(path.read_bytes())}
        return names == {"card.json", "model.safetensors"}
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return "sc_vm_pitch_deg" in pq.read_schema(path).names
    is_card = head.startswith(b'{\n  "format_version"') and b'"architecture"' in head
    return is_card or b"<title>gazeline: " in head


def _drop_from_lock(path: Path) -> None:
    if not path.exists():
        return
    yaml = YAML()
    lock = yaml.load(path)
    for name in [name for name, stage in lock["stages"].items() if _is_from_people(stage)]:
        del lock["stages"][name]
    with atomic_write(path) as aside:
        yaml.dump(lock, aside)


def _outs(stage: Any) -> list[Any]:
    """Return the hashed outputs of a stage's entry in `dvc.lock` or in DVC's run cache."""
    return [out for out in stage.get("outs", []) if "md5" in out]


def _is_from_people(stage: Any) -> bool:
    return any(_is_within(Path(out["path"]), layout.FROM_PEOPLE) for out in _outs(stage))


def _is_within(path: Path, folders: Collection[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
