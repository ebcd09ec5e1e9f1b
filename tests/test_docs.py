"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from simlearn.base.limits import LIMITS
from simlearn.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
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


@pytest.fixture(scope="module")
def generator():
    pytest.importorskip("simlearn.vision")
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs/make_reference.py")))


def test_every_public_name_documents_its_parameters(generator):
    public = {}
    for _, name, value in generator.public_objects():
        public[name] = value
        public |= {f"{name}.{own}": member for own, member in generator.public_members(value)}
    assert {"Measure.retrieve", "Measure.weights", "DeepFeatures.load", "Chain"} <= set(public)

    faults = []
    for name, value in public.items():
        text = generator.docstring(value)
        if not any(text["Summary"]):
            faults.append(f"{name} has no docstring")
        if generator.is_property(value):
            continue
        parameters = generator.parameters(value)
        taken = {parameter.name for parameter in parameters}
        documented = {n.strip("* ") for entry in text["Parameters"] for n in entry.name.split(",")}
        faults += [f"{name} does not document {n}" for n in taken - documented]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            faults += [f"{name} does not take {n}" for n in documented - taken]
    assert faults == []


def test_the_reference_is_that_of_the_docstrings(generator):
    is_current = generator.PAGE.read_text("utf-8") == generator.reference()
    assert is_current, "run `make docs`, or `python docs/make_reference.py`"


def test_the_readme_lists_every_page():
    manual = (ROOT / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    listed = re.findall(r"\]\(docs/(\w+\.md)\)", manual)
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def test_the_options_in_the_manual_exist():
    commands = (main.get_command(None, name) for name in COMMANDS)
    known = {o for c in commands for p in c.params for o in [*p.opts, *p.secondary_opts]}
    for page in PAGES:
        if page.name not in ("benchmarks.md", "cluster.md"):  # these name other programs' too
            named = re.findall(r"`(--[a-z-]+)", page.read_text("utf-8"))
            assert set(named) <= known, page.name


def test_the_page_on_commands_names_them_all():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"[`{name}`]" not in page] == []


def test_the_manual_states_every_limit():
    page = (ROOT / "docs/limits.md").read_text("utf-8").lower()
    assert [
        what for what, most in LIMITS.items() if f"{what.lower()} | {most:,} |" not in page
    ] == []
