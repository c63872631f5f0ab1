"""The manual's examples run as they are written."""

import contextlib
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from stethos import Monitor
from stethos.cli import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OTHERS = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", ROOT / "benchmarks" / "RESULTS.md"]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [text for kind, text in found if kind == language]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def stated_status(line):
    """A command exits with 0 unless its comment says otherwise."""
    stated = re.search(r"#.*exits with (\d)", line)
    return int(stated[1]) if stated else 0


@EACH_PAGE
def test_sessions(cli, checkout, monkeypatch, page):
    """A page's `console` blocks are one session, which prints what is shown."""
    text = "".join(blocks(page, "console")).replace("\\\n", " ")
    for line, *shown in map(str.splitlines, re.split(r"^\$ ", text, flags=re.M)[1:]):
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(words[0])
            continue
        assert program == "stethos"
        with contextlib.ExitStack() as files:
            if "<" in words:
                *words, _, piped = words
                monkeypatch.setattr("sys.stdin", files.enter_context(open(piped)))
            ran = cli(*words)
        assert ran.status == stated_status(line), (line, ran.err)
        for expected in shown:
            assert " ".join(expected.split()) in " ".join(ran.out.split()), line


@EACH_PAGE
def test_commands(cli, checkout, monkeypatch, page):
    """Every option in an `sh` block exists, and a command on the shipped examples runs."""
    for block in blocks(page, "sh"):
        monkeypatch.chdir(checkout)
        is_in_examples = False
        for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
            program, *words = shlex.split(line, comments=True) or [""]
            if program == "cd" and "verilog" in block:  # what would make the folder is not run
                break
            if program == "cd":
                monkeypatch.chdir(words[0])
                is_in_examples = True
            elif program == "stethos":
                described = cli(words[0], "--help").out
                assert all(word in described for word in words if word.startswith("--")), line
                is_shipped = is_in_examples or words[1].startswith("examples/")
                if is_shipped and ">" not in words and "verilog" not in words:
                    ran = cli(*words)
                    assert ran.status == stated_status(line), (line, ran.err)


@EACH_PAGE
def test_python(checkout, page):
    """A block that starts with its imports is whole, and runs. Any other must still parse."""
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec")
        if block.startswith(("import", "from")):
            exec(code, {"__name__": "example"})


def test_specifications():
    whole = [b for page in PAGES for b in blocks(page, "") if "INPUT\n" in b and "\nSPEC\n" in b]
    assert whole
    for text in whole:
        assert Monitor.from_text(text).program.requirements


@pytest.mark.parametrize("page", [*PAGES, *OTHERS], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        slugs = [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchor in slugs, (path, anchor)


def test_the_readme_lists_every_page_and_command():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []
    assert [name for name in COMMANDS if f"`{name}`" not in readme] == []


def test_the_page_of_commands_is_what_their_help_says():
    script = runpy.run_path(ROOT / "docs" / "site" / "commands.py")
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run docs/site/commands.py"


def test_guides_are_short_and_open_with_an_example():
    for page in (ROOT / "docs" / "guides").iterdir():
        text = page.read_text("utf-8")
        assert len(re.findall(r"\S*\w\S*", text)) <= 700, page.name
        assert re.search(r"```(\w*)", text)[1] == "console", page.name
