"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import simlearn
from simlearn.base.limits import LIMITS
from simlearn.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, str(page), "exec"), names)
            continue
        for command in re.findall(r"^\$ simlearn (.*)", text.replace("\\\n", ""), re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(command, comments=True))
            assert result.exit_code == 0, f"simlearn {command}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in simlearn.__all__ if f"`{name}" not in reference] == []
    assert all(getattr(simlearn, name).__doc__ for name in simlearn.__all__)


def test_the_options_in_the_manual_exist():
    commands = (main.get_command(None, name) for name in COMMANDS)
    known = {o for c in commands for p in c.params for o in [*p.opts, *p.secondary_opts]}
    for page in ("commands", "files", "report", "teaching", "exchange", "checkpoints"):
        named = re.findall(r"`(--[a-z-]+)", (ROOT / f"docs/{page}.md").read_text("utf-8"))
        assert set(named) <= known, page


def test_the_manual_states_every_limit():
    page = (ROOT / "docs/limits.md").read_text("utf-8").lower()
    assert [
        what for what, most in LIMITS.items() if f"{what.lower()} | {most:,} |" not in page
    ] == []
