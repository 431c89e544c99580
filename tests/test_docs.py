"""The manual's examples run, and what it names exists."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from clickrank.cli import app
from clickrank.rankers.methods import CORRECTIONS, RANKERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def flags(command):
    return {flag for option in COMMANDS[command].params for flag in (*option.opts, *option.secondary_opts)}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@each_page
def test_commands_and_flags_exist(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for line in (line for line in lines if line.startswith("clickrank ")):
        _, command, *words = shlex.split(line, comments=True)
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= flags(command), line


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_table_of_methods_is_the_code_s():
    rows = [f"| `{name}` | `{'`, `'.join(method.corrections)}` |" for name, method in RANKERS.items()]
    assert "\n".join(rows) in (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


def test_every_command_flag_and_method_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = set(re.findall(r"--[a-z][a-z-]*", manual)) | {"--output"}
    assert {flag for command in COMMANDS for flag in flags(command) if flag.startswith("--")} <= named
    assert [name for name in (*RANKERS, *CORRECTIONS) if f"`{name}`" not in manual] == []
