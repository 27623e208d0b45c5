"""Keep a workspace's copies of the pipeline's files in step with the installed gazeline.

A workspace starts as a copy of the template: `dvc.yaml`, `params.yaml`, `stages/`, `flows/` and
the two ignore files. Its record, `.dvc/gazeline.json`, holds its format and the text of each
template file as it was last applied. That text is the base of a three-way merge with the user's
edits. Workspaces of format 1 have no record, so theirs ships here as `format_1.json`.

For developers:

- To change, add or remove a template file, just do so. Workspaces follow by themselves.
- To add a param, put it in `params.yaml` with its comment, in `storage.config.settings`, and in
  `storage.params.ADDED_PARAMS` with the value under which an old workspace behaves as before.
- Raise `FORMAT` in each release that does either, so that older releases refuse the workspace.
- Keep the names that old flows import, since a running schedule calls them before it can upgrade.
  Keep the paths that an old `normalize` and `synthesize` list, since DVC stops at a missing one
  before the stage can say what to run. `tests/compatibility` checks both.
"""

import os
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.files import PACKAGE, atomic_write, read_json, write_json
from gazeline.orchestration.lock import workspace_lock
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.workspace.template import link_package, read_verbatim, template_files

FORMAT = 2
RECORD = Path(".dvc/gazeline.json")  # in a folder that every workspace's .gitignore lets through

_HERE = Path(__file__).parent
_say_once = cache(say)  # one command may try to upgrade several times


@dataclass
class _Plan:
    """What an upgrade would do. All keys are paths within the workspace."""

    bases: dict[str, str]  # for the record afterwards
    texts: dict[str, str | None] = field(default_factory=dict)  # None removes the file
    notes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    changes_record: bool = False


def upgrade_workspace(
    folder: Path | str = ".", *, mark_conflicts: bool = False, wait: bool = False
) -> bool:
    """Bring a workspace's files up to date, say what changed, and return whether anything did.

    A file whose edits conflict with the new version is left as it is, and a `GazelineError` names
    it once the other files are done. A folder that is no workspace is left alone.

    Args:
        folder: The workspace.
        mark_conflicts: Write both versions into such a file instead, between git's markers.
        wait: Wait for a run that holds the workspace, instead of raising an error.
    """
    folder = Path(folder)
    plan = _plan(folder, mark_conflicts)
    if plan.texts or plan.changes_record:
        with workspace_lock(folder, wait=wait):
            plan = _plan(folder, mark_conflicts)  # another process may have been first
            _apply(folder, plan)
    if plan.conflicts:
        raise GazelineError("\n".join(plan.conflicts))
    return bool(plan.texts) or plan.changes_record


def renew_link(folder: Path = Path()) -> None:
    """Point the workspace at this gazeline, if it was last used from another environment."""
    if (folder / "src" / "gazeline").resolve() != PACKAGE:
        with workspace_lock(folder):
            link_package(folder)
        say(f"Linked src/gazeline to {PACKAGE}")


def try_upgrade(folder: Path | str = ".") -> None:
    """Upgrade before work that runs no stage, and so can go on even if the upgrade cannot."""
    if "DVC_STAGE" in os.environ:  # a user's own stage must not change the files under DVC
        return
    if is_workspace(Path(folder)):
        _read_bases(Path(folder))  # no work goes on in a workspace of a newer format
    try:
        upgrade_workspace(folder)
    except (GazelineError, OSError) as error:
        _say_once(f"The workspace's upgrade is unfinished. {error}")


def require_up_to_date(folder: Path = Path()) -> None:
    """Stop a stage of an outdated workspace, whose `dvc.yaml` DVC has already read."""
    plan = _plan(folder, mark_conflicts=False)
    if plan.texts or plan.conflicts:
        raise GazelineError(
            "This workspace's files are from another version of gazeline. "
            "Run `gazeline upgrade`, and then this command again."
        )


def is_workspace(folder: Path) -> bool:
    """Say whether `folder` has a copy of the pipeline that runs on the installed gazeline."""
    code, pipeline = folder / "src" / "gazeline", folder / "dvc.yaml"
    if code.is_dir() and not code.is_symlink():
        return False  # a checkout, or a past run that `gazeline reproduce` rebuilt with its code
    if (folder / RECORD).is_file():
        return True
    # Other DVC projects have a dvc.yaml and a params.yaml too.
    has_our_files = pipeline.is_file() and (folder / layout.FORGOTTEN).is_file()
    return has_our_files and b"src/gazeline" in pipeline.read_bytes()


def write_bases(
    folder: Path, bases: dict[str, str], pending: dict[str, tuple[str, str]] | None = None
) -> None:
    """Record the workspace's format, and the template's text that each file derives from.

    `pending` has, for each file that is about to be written, its coming text and base.
    """
    files = dict(sorted(bases.items()))
    write_json(folder / RECORD, {"format": FORMAT, "files": files, "pending": pending or {}})


def _read_bases(folder: Path) -> dict[str, str]:
    path = folder / RECORD if (folder / RECORD).exists() else _HERE / "format_1.json"
    try:
        record = read_json(path)
        if record["format"] > FORMAT:
            raise GazelineError(
                f"{folder.resolve()} is from a newer gazeline: its format is {record['format']}, "
                f"and this one knows up to {FORMAT}. Upgrade gazeline to use it."
            )
        bases = dict(record["files"])
        for name, (text, base) in record.get("pending", {}).items():
            if _read_if_present(folder / name) == text:  # written before the upgrade was killed
                bases[name] = base
        return bases
    except ValueError, KeyError, TypeError:
        raise GazelineError(f"{path} is damaged. Restore it: git checkout {RECORD}") from None


def _plan(folder: Path, mark_conflicts: bool) -> _Plan:
    if not is_workspace(folder):
        return _Plan({})
    bases, template = _read_bases(folder), template_files()
    plan = _Plan(dict(template))
    for name in sorted(bases | template):
        base, new = bases.get(name), template.get(name)
        if base == new:
            continue
        current = _read_if_present(folder / name)
        if current == new:
            continue
        if new is None and current == base:
            plan.texts[name] = None
            plan.notes.append(f"removed {name}")
        elif new is None:
            plan.notes.append(f"kept {name}, which you edited and gazeline no longer uses")
        elif name == str(layout.PARAMS):
            _plan_params(plan, base or "", current or "", new)
        elif current is None or current == base:
            plan.texts[name] = new
            plan.notes.append(f"added {name}" if current is None else f"updated {name}")
        else:
            _plan_merge(plan, name, base or "", current, new, mark_conflicts)
    recorded = read_json(folder / RECORD)["files"] if (folder / RECORD).exists() else None
    plan.changes_record = plan.bases != recorded
    return plan


def _plan_params(plan: _Plan, base: str, current: str, new: str) -> None:
    from gazeline.workspace.merge import add_params  # noqa: PLC0415 (slow, and seldom needed)

    name = str(layout.PARAMS)
    try:
        text, keys = add_params(base, current, new)
    except GazelineError as error:
        plan.bases[name] = base
        plan.conflicts.append(str(error))
        return
    if keys:
        plan.texts[name] = text
        plan.notes.append(f"added {', '.join(keys)} to {name}")


def _plan_merge(
    plan: _Plan, name: str, base: str, current: str, new: str, mark_conflicts: bool
) -> None:
    from gazeline.workspace.merge import merge_file  # noqa: PLC0415 (slow, and seldom needed)

    text, conflict = merge_file(name, base, current, new)
    if conflict and not mark_conflicts:
        plan.bases[name] = base
        plan.conflicts.append(
            f"{name} was left as it is, since your edits conflict with gazeline's new version: "
            f"{conflict}. Run `gazeline upgrade --mark-conflicts`, and choose between the two "
            "versions that the file then shows."
        )
    elif conflict:
        plan.texts[name] = text
        plan.notes.append(f"merged {name} with a conflict, which you must now edit: {conflict}")
    elif text != current:
        plan.texts[name] = text
        plan.notes.append(f"merged your edits with the new {name}")


def _apply(folder: Path, plan: _Plan) -> None:
    link_package(folder)
    # Merging a file twice can conflict, so after a kill the record must tell which ones are done.
    pending = {name: (text, plan.bases[name]) for name, text in plan.texts.items() if text}
    write_bases(folder, _read_bases(folder), pending)
    for name, text in plan.texts.items():
        if text is None:
            (folder / name).unlink()
        else:
            with atomic_write(folder / name) as aside:
                aside.write_text(text, encoding="utf-8", errors="surrogateescape")
    write_bases(folder, plan.bases)
    if plan.notes:
        say("\n  ".join([f"Upgraded the workspace {folder.resolve()}:", *plan.notes]))
    # `dvc exp run --temp` and `git commit -a` pass over untracked files. Staging the changed files
    # with the record also means that git never restores one without the other.
    if (folder / ".git").exists():
        command = ["git", "update-index", "--add", "--remove", "--", str(RECORD), *plan.texts]
        if subprocess.run(command, cwd=folder, check=False).returncode:
            say(f"git could not stage the upgrade. Commit it yourself, with {RECORD}.")
        elif plan.texts:
            say("The changes are staged in git, for you to commit.")


def _read_if_present(path: Path) -> str | None:
    return read_verbatim(path) if path.exists() else None
