"""The manual's examples run, and print what it says they do."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from support import FIXTURES, ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def sections():
    """Each section with examples. Its later ones can use the files that its earlier ones write."""
    for page in PAGES:
        for text in re.split(r"^## ", page.read_text(encoding="utf-8"), flags=re.MULTILINE):
            if blocks := BLOCK.findall(text):
                yield pytest.param(blocks, id=f"{page.stem}: {text.splitlines()[0]}")


def run_python(code, folder):
    imported = re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)
    if absent := [name for name in imported if find_spec(name) is None]:
        pytest.skip(f"the rest needs {', '.join(absent)}")
    (folder / "example.py").write_text(code, encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def run_console(block):
    for example in block.replace("\\\n", "").split("$ pmmlfi ")[1:]:
        command, *shown = example.splitlines()
        result = run(*shlex.split(command))
        assert result.code == 0, result.stderr
        printed = (result.stderr + result.stdout).splitlines()
        assert [line for line in shown if line not in printed and line.strip() not in ("…", "...")] == []


@pytest.mark.parametrize("blocks", list(sections()))
def test_examples(blocks, tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    for kind, text in blocks:
        run_python(text, tmp_path) if kind == "python" else run_console(text)


def test_the_reference_pages_are_current():
    for name, write in runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == write(), "run python docs/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
