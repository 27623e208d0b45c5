"""The manual's examples run, and the commands, names, paths and links in it are real."""

import ast
import inspect
import pkgutil
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

import polars as pl
import pytest
import typer
from drawn_face import DrawnFaceFinder, draw_heads
from footage import write_video
from markdown_it import MarkdownIt
from support import ROOT, gaze_log, screen_log, viewing_log

from gazeline.cli.app import app
from gazeline.files import read_json, write_json

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
STORED = ROOT / "tests/compatibility/stored"

# Examples that need a finished workspace, by page and section, and the tests that do the same.
COVERED_ELSEWHERE = {
    "docs/commands.md#run": "tests/pipeline/test_end_to_end.py",
    "docs/deployment.md#loading-a-registered-model-in-python": "tests/pipeline/test_end_to_end.py",
}
# These look like Python names, but are a tag in MLflow and a key in an ONNX file's metadata.
NOT_PYTHON = {"gazeline.decision", "gazeline.KEY"}


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def sections_of(page):
    """Return a page's Markdown tokens under each heading's anchor, as GitHub spells it."""
    sections, tokens = {}, tokens_of(page)
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = tokens[position + 1].content.lower()
            anchor = re.sub(r"[^\w\- ]", "", title).replace(" ", "-")
            sections.setdefault(anchor, [])
        sections[anchor].append(token)
    return sections


def code_blocks(tokens, language):
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def inline_tokens(page):
    """Return the links, images, code spans and plain text in a page's sentences and tables."""
    found = []
    for token in tokens_of(page):
        found += token.children or []
    return found


def code_spans(page):
    return [token.content for token in inline_tokens(page) if token.type == "code_inline"]


def python_examples():
    """Return the Python code of each section that has some, by page and anchor."""
    examples = {}
    for page in PAGES:
        for anchor, tokens in sections_of(page).items():
            if blocks := code_blocks(tokens, "python"):
                examples[f"{page}#{anchor}"] = "\n".join(blocks)
    return examples


EXAMPLES = python_examples()


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Go to a folder that has small files under the names that the examples use."""
    shutil.copytree(STORED / "crops", tmp_path / "my-crops")
    shutil.copytree(STORED / "model", tmp_path / "ws/outputs/model")
    monkeypatch.chdir(tmp_path / "ws")

    # The stored model stands in for one of real eyes, and a drawn face for a real one.
    card_path = Path("outputs/model/card.json")
    card = read_json(card_path)
    card["training_data"]["synthetic"] = False
    write_json(card_path, card)
    write_video("talk.mp4", [draw_heads((320, 180, 200))] * 3)
    monkeypatch.setattr("gazeline.inference.estimator.Landmarker", lambda path: DrawnFaceFinder())

    gaze_log(people=3, frames=20).write_parquet("first.parquet")
    gaze_log(people=4, frames=20).write_parquet("second.parquet")
    viewing_log({"ann": 3, "bob": 1}).write_csv("study.csv")
    log = screen_log(people=3, frames=40)
    log.write_csv("pilot.csv")
    Path("logs").mkdir()
    trial = pl.when(pl.col("time_s") < 1).then(pl.lit("cross")).otherwise(pl.lit("picture"))
    for (person,), rows in log.group_by("person"):
        rows.select("time_s", "x_px", "y_px", trial=trial).write_csv(f"logs/{person}.csv")


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize("place", [place for place in EXAMPLES if place not in COVERED_ELSEWHERE])
def test_a_python_example_runs(place):
    exec(compile(EXAMPLES[place], place, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("place", COVERED_ELSEWHERE)
def test_an_example_that_is_covered_elsewhere_compiles_and_its_imports_resolve(place):
    assert (ROOT / COVERED_ELSEWHERE[place]).is_file()
    # MLflow reports usage unless this package has been imported before it.
    pkgutil.resolve_name("gazeline.tracking")
    statements = ast.parse(EXAMPLES[place]).body
    imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), place, "exec"), {})


def gazeline_commands(page):
    """Return the arguments of each `gazeline` command in a page's shell blocks."""
    commands = []
    for block in code_blocks(tokens_of(page), "sh"):
        for command in re.split(r"\n|&&", block.replace("\\\n", " ")):
            words = shlex.split(command.partition(" > ")[0], comments=True)
            if words and words[0] == "gazeline":
                commands.append(words[1:])
    return commands


@pytest.mark.parametrize("page", PAGES)
def test_each_command_parses(page):
    commands = typer.main.get_command(app).commands
    for name, *arguments in gazeline_commands(page):
        commands[name].make_context(name, arguments)  # parses and converts, but does not run


def test_the_page_of_commands_has_a_section_and_an_example_for_each():
    names = set(typer.main.get_command(app).commands)
    assert names <= set(sections_of("docs/commands.md"))
    assert names == {arguments[0] for arguments in gazeline_commands("docs/commands.md")}


@pytest.mark.parametrize("page", PAGES)
def test_each_dotted_name_imports(page):
    code = "\n".join(code_spans(page) + code_blocks(tokens_of(page), "python"))
    for name in set(re.findall(r"(?<![\w/])gazeline(?:\.\w+)+", code)) - NOT_PYTHON:
        pkgutil.resolve_name(name)


@pytest.mark.parametrize("page", PAGES)
def test_each_call_in_a_sentence_names_the_functions_own_arguments(page):
    for span in code_spans(page):
        if re.fullmatch(r"gazeline[\w.]+\(.*\)", span):
            call = ast.parse(span, mode="eval").body
            signature = inspect.signature(pkgutil.resolve_name(ast.unparse(call.func)))
            positional = [argument.id for argument in call.args]
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            bound = signature.bind(*positional, **keywords)
            assert list(bound.arguments)[: len(positional)] == positional, span


@pytest.mark.parametrize("page", PAGES)
def test_each_path_in_the_repository_exists(page):
    for span in code_spans(page):
        for path in re.findall(r"(?<![\w/])(?:src|tests|benchmarks|docs|flows)/[\w./]*", span):
            assert (ROOT / path).exists(), path


def linked_file(page, address):
    """Return the file or folder of a relative link, which is the page itself for `#anchor`."""
    path = address.partition("#")[0]
    if not path:
        return ROOT / page
    return ((ROOT / page).parent / path).resolve()


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_and_anchor_resolves(page):
    for token in inline_tokens(page):
        address = token.attrGet("href") or token.attrGet("src")
        if address is None or address.startswith("https://"):
            continue
        target, anchor = linked_file(page, address), address.partition("#")[2]
        assert target.exists(), address
        if anchor:
            assert anchor in sections_of(target.relative_to(ROOT).as_posix()), address


def test_the_map_of_the_code_links_each_name_to_the_file_that_defines_it():
    text = (ROOT / "docs/code.md").read_text(encoding="utf-8")
    links = re.findall(r"\[`([\w.]+)`\]\((\.\./src/[\w/]+\.py)\)", text)
    assert links
    for name, address in links:
        defined_in = inspect.getmodule(pkgutil.resolve_name(f"gazeline.{name}")).__file__
        assert Path(defined_in).resolve() == linked_file("docs/code.md", address), name
