"""`mixdc render`, on a small temporary repository."""

import os
import signal
import subprocess
import sys
import tempfile
import time

import jupytext
import pytest
from bs4 import BeautifulSoup

from mixdc.__main__ import main
from mixdc.reporting.notebooks.parameters import resolve_parameters

HEADER = r"""# %% [markdown]
# # A title
#
# One sentence on $\beta$.
#
# $$\Gamma_n = n^{-1/2} \qquad (3.2)$$

# %% tags=["parameters"]
seed = 1  # a = b
sizes = [1, 2]
step = 0.5
exact = True
population = ""
out_dir = ""

# %%
"""
BODY = """
import matplotlib.pyplot as plt
import pandas as pd
from mixdc.reporting.notebooks import page as nb

page = nb.Page("01_demo", out_dir)
page.display_figure(plt.figure(), "blank", caption="The *first* $x$.", alt_text="Empty")
page.display_solution("It is $y$.")
page.display_table(pd.DataFrame({"<script>": sizes}), "sizes")
seed = 99
page.display_footer(globals())
"""
COMPILING_BODY = """
import sys, numba, tqdm, mixdc._numba.jit

function = lambda: 1
function.__module__ = "mixdc.demo"
for _ in tqdm.tqdm([1], disable=False, leave=False):
    numba.njit(function)()
print("a warning", file=sys.stderr)
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "reports" / "parameters").mkdir(parents=True)
    (tmp_path / "notebooks" / "01_demo.py").write_text(HEADER + BODY)
    (tmp_path / "reports" / "01_demo.html").write_text("<main><h1>Committed</h1></main>")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read_page(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def is_committed_report_unchanged(repository):
    return read_page(repository / "reports" / "01_demo.html").h1.text == "Committed"


@pytest.mark.notebook
def test_render_writes_an_offline_report_to_the_quick_directory(repository):
    assert main(["render", "1", "-p", "sizes", "250,500", "-p", "out_dir", "article"]) == 0
    assert is_committed_report_unchanged(repository)
    page = read_page(repository / "reports" / "quick" / "01_demo.html")
    assert not page.select("script, link")
    assert all(image["src"].startswith("data:") for image in page.select("img"))
    assert page.select(".equation math") and "(3.2)" in page.select_one(".equation").text
    footer = dict(tuple(c.text for c in row.select("td")) for row in page.select("tbody")[-1]("tr"))
    assert footer["seed"] == "1" and footer["sizes"] == "[250, 500]"
    assert page.select_one("figure figcaption").text.split() == "Figure 1. The first x.".split()
    assert page.select_one("details:not(.code) math").text == "y"
    output_directory = repository / "article" / "01_demo"
    assert (output_directory / "sizes.csv").read_text().split() == ["<script>", "250", "500"]
    assert (output_directory / "blank.pdf").read_bytes().startswith(b"%PDF")
    entry = read_page(repository / "reports" / "quick" / "index.html").select_one(".entry")
    assert entry.a["href"] == "01_demo.html" and entry.img and entry.p.math


@pytest.mark.notebook
def test_render_continues_after_a_failed_notebook(repository, capsys):
    (repository / "notebooks" / "01_demo.py").write_text(HEADER + "assert seed == 1, 'bad chain'")
    (repository / "notebooks" / "02_next.py").write_text(HEADER + "import local_package.module")
    (repository / "notebooks" / "local_package").mkdir()
    (repository / "notebooks" / "local_package" / "module.py").touch()
    (repository / "reports" / "parameters" / "01_demo.yaml").write_text("seed: 2")
    assert main(["render", "--profile", "full"]) == 1
    message = capsys.readouterr().err
    assert "bad chain" in message and len(message.splitlines()) <= 4
    assert (
        is_committed_report_unchanged(repository)
        and (repository / "reports" / "02_next.html").exists()
    )


@pytest.mark.notebook
def test_render_exports_warnings_but_not_progress(repository, capsys):
    (repository / "notebooks" / "01_demo.py").write_text(HEADER + COMPILING_BODY)
    assert main(["render"]) == 0
    stderr = capsys.readouterr().err
    assert "is compiling" in stderr and "a warning" in stderr
    page = read_page(repository / "reports" / "quick" / "01_demo.html")
    assert [element.text.strip() for element in page.select(".stderr")] == ["a warning"]


def test_render_skips_a_notebook_whose_data_is_missing(repository, capsys):
    (repository / "reports" / "parameters" / "01_demo.yaml").write_text("population: data/x.csv")
    assert main(["render", "--profile", "full"]) == 0
    assert "data/x.csv is missing" in capsys.readouterr().out
    assert is_committed_report_unchanged(repository)
    assert "Committed" in read_page(repository / "reports" / "index.html").text


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["-p", "size", "3"], "Did you mean 'sizes'"),
        (["-p", "seed", "one"], "'seed' must be of type int"),
        (["-p", "sizes", "[1,"], "cannot parse"),
        (["01_dmeo"], "Did you mean '01_demo'"),
        (["--out", "reports"], "holds the full reports"),
    ],
)
def test_render_rejects_an_invalid_argument_before_execution(
    repository, capsys, arguments, expected_message
):
    (repository / "notebooks" / "01_demo.py").write_text(HEADER + "open('ran', 'w')")
    assert main(["render", *arguments]) == 1
    assert expected_message in capsys.readouterr().err
    assert not (repository / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("population", "007", "007"),
        ("step", "1e-3", 0.001),
        ("seed", "1e3", 1000),
        ("exact", "false", False),
        ("sizes", "5", [5]),
        ("sizes", "[(1, 2), (3, 4)]", [[1, 2], [3, 4]]),
        ("sizes", "auto,paper", ["auto", "paper"]),
    ],
)
def test_resolve_parameters_converts_to_the_default_type(name, text, expected):
    actual = resolve_parameters(jupytext.reads(HEADER, "py:percent"), {name: text})[name]
    assert repr(actual) == repr(expected)


@pytest.mark.notebook
def test_render_accepts_a_long_temporary_path_with_braces(repository, monkeypatch):
    temporary_directory = repository / ("{x}" + "y" * 120)
    temporary_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    (repository / "notebooks" / "01_demo.py").write_text(HEADER + "print(6 * 7)")
    assert main(["render", "--out", "{output}"]) == 0
    assert read_page(repository / "{output}" / "01_demo.html").select_one(".stdout").text == "42\n"


@pytest.mark.notebook
@pytest.mark.skipif(os.name != "posix", reason="A stderr's Ctrl-C is SIGINT only on POSIX")
def test_render_exits_without_a_traceback_after_ctrl_c(repository):
    source = "import pathlib, time\npathlib.Path('started').touch()\ntime.sleep(100)"
    (repository / "notebooks" / "01_demo.py").write_text(HEADER + source)
    command = [sys.executable, "-m", "mixdc", "render", "--profile", "full"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (repository / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=60)[1]
    assert stderr == "mixdc: interrupted. Earlier reports are unchanged.\n"
    assert process.returncode == 130 and is_committed_report_unchanged(repository)
