"""The released template is the old one here, and each test makes up its own next version."""

import itertools
import shutil
import subprocess
from pathlib import Path

import pytest
from released import released_template, write_released_workspace
from ruamel.yaml import YAML
from support import ROOT
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.errors import GazelineError
from gazeline.files import PACKAGE, read_json, write_json
from gazeline.orchestration import lock
from gazeline.pipeline import run_stage
from gazeline.storage import params
from gazeline.workspace import merge, upgrade
from gazeline.workspace.create import init_workspace
from gazeline.workspace.upgrade import RECORD, require_up_to_date, try_upgrade, upgrade_workspace

OLD_DELAYS, OUR_DELAYS, USERS_DELAYS = "[2, 10]", "[3, 30]", "[60]"
LAST_OUTPUT = "      - mlruns/published.json: {cache: false}\n"
OWN_STAGE = "\n  mine:\n    cmd: echo 'größe'  # my own\n    deps: [outputs/model]\n"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(write_released_workspace(tmp_path / "workspace"))
    upgrade._say_once.cache_clear()


@pytest.fixture
def template(monkeypatch):
    files = released_template()
    monkeypatch.setattr(upgrade, "template_files", files.copy)
    monkeypatch.setattr(merge, "ADDED_PARAMS", {})
    return files


def change(template, name, old, new):
    assert old in template[name]
    template[name] = template[name].replace(old, new, 1)


def edit(name, old, new):
    files = {name: Path(name).read_text()}
    change(files, name, old, new)
    Path(name).write_text(files[name])


def read_yaml(text):
    return YAML(typ="safe").load(text)


def snapshot(folder=Path()):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if path.parent.name != "tmp" and ".git" not in path.parts
    }


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def test_unedited_files_are_updated_added_and_removed_once(template, capsys):
    change(template, "flows/run.py", OLD_DELAYS, OUR_DELAYS)
    template["stages/new.py"] = "print()\n"
    del template["stages/split.py"], template["stages/ablate.py"]
    edit("stages/ablate.py", "import", "import  ")
    Path("stages/mine.py").write_text("mine")

    assert upgrade_workspace()
    assert {name: Path(name).read_text() for name in template} == template
    assert not Path("stages/split.py").exists()
    assert "import  " in Path("stages/ablate.py").read_text()
    assert Path("stages/mine.py").read_text() == "mine"
    said = capsys.readouterr().err
    for note in ("updated flows/run.py", "added stages/new", "removed stages/split", "kept stages"):
        assert note in said
    assert not upgrade_workspace()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("saved_as", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_edits_are_merged_through_two_upgrades(template, saved_as):
    path = Path("flows/run.py")
    path.write_text(path.read_text().replace(OLD_DELAYS, USERS_DELAYS), **saved_as)
    for old, new in (("The flow behind", "The flow of"), ("The flow of", "What runs in")):
        change(template, "flows/run.py", old, new)
        upgrade_workspace()
        assert path.read_text() == template["flows/run.py"].replace(OLD_DELAYS, USERS_DELAYS)


def test_a_conflict_leaves_the_file_and_names_the_way_on(template, capsys):
    edit("flows/run.py", OLD_DELAYS, USERS_DELAYS)
    mine = Path("flows/run.py").read_text()
    change(template, "flows/run.py", OLD_DELAYS, OUR_DELAYS)
    template["stages/new.py"] = "print()\n"

    for _ in range(2):
        with pytest.raises(GazelineError, match=r"flows/run.py was left.*\[60\].*--mark-conflicts"):
            upgrade_workspace()
    assert Path("flows/run.py").read_text() == mine
    assert Path("stages/new.py").exists()
    with pytest.raises(GazelineError, match="gazeline upgrade"):
        require_up_to_date()
    assert "was left as it is" in str(CliRunner().invoke(app, ["run"]).exception)
    assert CliRunner().invoke(app, ["params"]).exit_code == 0

    assert CliRunner().invoke(app, ["upgrade", "--mark-conflicts"]).exit_code == 0
    marked = Path("flows/run.py").read_text()
    assert marked.index("<<<<<<< yours") < marked.index(USERS_DELAYS) < marked.index(OUR_DELAYS)
    Path("flows/run.py").write_text(mine)
    assert not upgrade_workspace()


def test_a_users_file_with_a_new_scripts_name_is_a_conflict(template):
    Path("stages/new.py").write_text("mine\n")
    template["stages/new.py"] = "ours\n"
    with pytest.raises(GazelineError, match=r"stages/new\.py was left"):
        upgrade_workspace()
    assert Path("stages/new.py").read_text() == "mine\n"


def test_patterns_that_both_sides_add_to_an_ignore_file_are_kept(template):
    edit(".gitignore", "__pycache__/\n", "__pycache__/\n!/notes/\n")
    template[".gitignore"] += "*.partial\n"
    upgrade_workspace()
    assert Path(".gitignore").read_text().endswith("!/notes/\n*.partial\n")


def test_a_users_stage_just_where_the_template_changes_is_kept(template):
    edit("dvc.yaml", LAST_OUTPUT, LAST_OUTPUT + OWN_STAGE)
    edit("dvc.yaml", "params: [split]", "params: [split, seed]")
    change(template, "dvc.yaml", LAST_OUTPUT, "\n  ours:\n    cmd: echo\n")
    upgrade_workspace()
    wanted = read_yaml(template["dvc.yaml"])
    wanted["stages"] |= read_yaml(OWN_STAGE)
    wanted["stages"]["split"]["params"].append("seed")
    assert read_yaml(Path("dvc.yaml").read_text()) == wanted
    assert "# my own" in Path("dvc.yaml").read_text()


@pytest.mark.parametrize("place", ["\n  split:\n", "\nmetrics:\n"])
def test_a_users_stage_with_a_new_stages_name_is_a_conflict(template, place):
    edit("dvc.yaml", LAST_OUTPUT, LAST_OUTPUT + OWN_STAGE)
    before = Path("dvc.yaml").read_text()
    change(template, "dvc.yaml", place, f"\n  mine:\n    cmd: ours\n{place}")
    with pytest.raises(GazelineError, match=r"dvc\.yaml was left"):
        upgrade_workspace()
    assert Path("dvc.yaml").read_text() == before


def test_new_params_come_with_comments_and_old_behaviour_and_no_line_changes(template):
    edit("params.yaml", "  tolerance_deg: 0.1", "      tolerance_deg: 0.5")
    edit("params.yaml", "ablation: {}", "ablation:\n  mtl: {name: mtl, code: x}")
    before = Path("params.yaml").read_text()
    change(template, "params.yaml", "epochs: 6", "epochs: 60")
    change(template, "params.yaml", "gate:\n", "gate:\n  # Above\n  share: 0.8  # beside\n")
    change(template, "params.yaml", "seed: 0\n", "seed: 0\n\n# Section\nnew:\n  sizes: [1, 2]\n")
    merge.ADDED_PARAMS["gate.share"] = 0

    upgrade_workspace()
    after = Path("params.yaml").read_text()
    added = [line for line in after.splitlines() if line not in before.splitlines()]
    assert [" ".join(line.split()) for line in added] == [
        *("# Above", "share: 0 # beside"),
        *("# Section", "new:", "sizes: [1, 2]"),
    ]
    wanted = read_yaml(before) | {"gate": {"tolerance_deg": 0.5, "share": 0}}
    assert read_yaml(after) == wanted | {"new": {"sizes": [1, 2]}}


def test_a_null_param_is_added_in_its_own_section_even_after_a_blank_one(monkeypatch):
    monkeypatch.setattr(merge, "ADDED_PARAMS", {"a.new": None})
    old = "a:\n  blank:\n\nb:\n  c: 1\n"
    merged, _ = merge.add_params(old, old, old.replace("a:\n", "a:\n  new: 3\n"))
    assert merged == "a:\n  blank:\n  new: null\n\nb:\n  c: 1\n"


def test_a_section_on_one_line_is_left_with_the_line_to_add(template):
    edit("params.yaml", "gate:\n  tolerance_deg: 0.1", "gate: {tolerance_deg: 0.1}")
    change(template, "params.yaml", "gate:\n", "gate:\n  share: 0.8\n")
    with pytest.raises(GazelineError, match=r"gate\.share .*\nshare: 0\.8"):
        upgrade_workspace()
    edit("params.yaml", "{tolerance_deg: 0.1}", "{tolerance_deg: 0.1, share: 0.8}")
    upgrade_workspace()
    assert read_json(RECORD)["files"] == template


def test_params_load_before_the_upgrade_with_the_old_behaviour(monkeypatch):
    edit("params.yaml", "gate:\n  tolerance_deg: 0.1", "")
    monkeypatch.setitem(params.ADDED_PARAMS, "gate.tolerance_deg", 7)
    assert params.load_params().gate.tolerance_deg == 7


def test_an_upgrade_that_is_stopped_at_any_file_ends_the_same(template, monkeypatch, tmp_path):
    edit("dvc.yaml", LAST_OUTPUT, LAST_OUTPUT + OWN_STAGE)
    edit("flows/run.py", OLD_DELAYS, USERS_DELAYS)
    change(template, "dvc.yaml", LAST_OUTPUT, "\n  ours:\n    cmd: echo\n")
    change(template, "flows/run.py", "The flow behind", "The flow of")
    change(template, "params.yaml", "gate:\n", "gate:\n  share: 0.8\n")
    del template["stages/split.py"]
    whole = shutil.copytree(".", tmp_path / "whole")
    upgrade_workspace(whole)

    replace = Path.replace
    for finished in range(5):  # the record, the three files, and the record again
        folder, calls = shutil.copytree(".", tmp_path / str(finished)), itertools.count()

        def replace_or_stop(source, target, calls=calls, finished=finished):
            if next(calls) == finished:
                raise KeyboardInterrupt
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", replace_or_stop)
        with pytest.raises(KeyboardInterrupt):
            upgrade_workspace(folder)
        upgrade_workspace(folder)
        assert snapshot(folder) == snapshot(whole)


def test_nothing_changes_under_a_run(template, monkeypatch, capsys):
    template["stages/new.py"] = "print()\n"
    monkeypatch.setattr(lock, "_GRACE_S", 0)
    before = snapshot()
    with lock.workspace_lock(Path()):
        with pytest.raises(GazelineError, match="is held by"):
            upgrade_workspace()
        try_upgrade()
    assert "upgrade is unfinished" in capsys.readouterr().err
    monkeypatch.setenv("DVC_STAGE", "mine")
    try_upgrade()
    assert snapshot() == before


@pytest.mark.parametrize("attempt", [upgrade_workspace, try_upgrade, require_up_to_date])
def test_a_newer_workspace_is_refused(attempt):
    write_json(RECORD, {"format": upgrade.FORMAT + 1})
    before = snapshot()
    with pytest.raises(GazelineError, match="from a newer gazeline"):
        attempt()
    assert snapshot() == before


@pytest.mark.parametrize("kind", ["own code", "another project"])
def test_other_folders_are_left_alone(template, kind):
    template["stages/new.py"] = "print()\n"
    if kind == "own code":
        Path("src/gazeline").mkdir(parents=True)
    else:
        Path("dvc.yaml").write_text("stages: {}\n")
    before = snapshot()
    assert not upgrade_workspace()
    assert snapshot() == before


def test_the_checkout_and_a_new_workspace_need_nothing(tmp_path):
    assert not upgrade.is_workspace(ROOT)
    init_workspace(tmp_path / "new")
    assert upgrade.is_workspace(tmp_path / "new")
    assert not upgrade_workspace(tmp_path / "new")


def test_git_keeps_the_record_so_that_a_clone_upgrades_from_it(template, tmp_path):
    git("init")
    git("add", "--force", ".")
    git("commit", "--message", "Squashed")
    change(template, "flows/run.py", OLD_DELAYS, OUR_DELAYS)
    template["stages/new.py"] = "print()\n"
    upgrade_workspace()
    git("commit", "--all", "--message", "Upgrade")
    git("clone", ".", tmp_path / "clone")

    change(template, "flows/run.py", OUR_DELAYS, "[4]")
    upgrade_workspace(tmp_path / "clone")
    assert {name: (tmp_path / "clone" / name).read_text() for name in template} == template


def test_a_stage_stops_before_any_work_and_any_command_upgrades(template, capsys):
    change(template, "dvc.yaml", "params: [split]", "params: [split, seed]")
    with pytest.raises(SystemExit):
        run_stage("normalize")
    assert "Run `gazeline upgrade`" in capsys.readouterr().err
    assert not Path("work").exists()

    result = CliRunner().invoke(app, ["params"])
    assert "updated dvc.yaml" in result.stderr
    assert read_yaml(result.stdout)["seed"] == 0
    require_up_to_date()


@pytest.mark.parametrize("files_are_current", [False, True])
def test_the_link_follows_the_package_into_a_new_environment(tmp_path, files_are_current):
    if files_are_current:
        upgrade_workspace()
    link = Path("src/gazeline")
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(tmp_path / "deleted/lib/python3.11/site-packages/gazeline")
    assert CliRunner().invoke(app, ["upgrade"]).exit_code == 0
    assert link.resolve() == PACKAGE
