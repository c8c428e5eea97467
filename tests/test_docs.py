"""The README and the manual: their Python examples run, and their links and commands are valid."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from mixdc.__main__ import create_parser

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page, "python")])
def test_python_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    for number, source in enumerate(find_code_blocks(page, "python"), start=1):
        exec(compile(source, f"{page}, example {number}", "exec"), namespace)
    plt.close("all")


def test_mixdc_commands_parse():
    script = "".join(block for page in PAGES for block in find_code_blocks(page, "bash"))
    commands = re.findall(r"mixdc ((?:report|render)\b[^&\n]*)", script.replace("\\\n", ""))
    assert commands
    for command in commands:
        create_parser().parse_args(shlex.split(command, comments=True))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", PAGES[page])
    assert [name for name in targets if not (ROOT / page).parent.joinpath(name).exists()] == []


def test_ci_runs_the_documented_test_command():
    command = (ROOT / ".ci" / "run").read_text(encoding="utf-8").splitlines()[-1]
    assert command in "".join(find_code_blocks("README.md", "bash"))
