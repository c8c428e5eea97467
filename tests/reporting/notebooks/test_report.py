"""`mixdc report`, from the file to the HTML page."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from bs4 import BeautifulSoup

from mixdc.__main__ import main
from mixdc.reporting.notebooks import report
from mixdc.reporting.notebooks.execute import NotebookExecutionError

pytestmark = pytest.mark.notebook

SHORT_RUN = "-p chains 2 -p warmup 30 -p draws 10".split()


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_report(*arguments):
    assert main(["report", *arguments, *SHORT_RUN]) == 0
    return BeautifulSoup(Path("report.html").read_text(encoding="utf-8"), "html.parser")


def test_report_escapes_names_and_lists_excluded_columns():
    rng, row_count = np.random.default_rng(0), 90
    target, labels = "<script>alert(1)</script>", ['"a" {b}', "$_$", "<img src=x>"]
    codes = rng.integers(3, size=row_count)
    table = {
        target: np.take(labels, codes),
        "$x_$ {0}": 3 * codes + rng.normal(size=row_count),
        "person_id": rng.permutation(10**4)[:row_count],
        "remark": [f"remark {i}" for i in range(row_count)],
        "empty": np.nan,
    }
    pd.DataFrame(table).to_csv("{a} & b.csv", index=False)
    page = write_report("{a} & b.csv", "--target", target)
    assert page.h1.text == page.title.text == "Report on {a} & b.csv"
    assert not page.select("script, link, img:not([src^='data:'])")
    assert [heading.text for heading in page("h2")[:2]] == ["Findings", f"What {target} depends on"]
    assert f"{target} depends most on $x_$ {{0}}" in page.main.ul.text
    assert all(text in page.table.text for text in [target, "$x_$ {0}", *labels])
    excluded = [item.text.split("'")[1] for item in page("li") if "Excluded" in item.text]
    assert sorted(excluded) == ["empty", "person_id", "remark"]


@pytest.mark.parametrize("min_cell_count", [None, 1])
def test_report_withholds_individual_respondents(tmp_path, min_cell_count):
    rng, row_count = np.random.default_rng(0), 200
    jobs = rng.choice(["nurse", "clerk"], row_count).astype(object)
    jobs[:4] = "harbour master"
    incomes = np.round(rng.lognormal(10 + (jobs == "nurse"), 0.4))
    incomes[5] = 98_765_432
    grades = rng.choice(["low", "high"], row_count).astype(object)
    grades[6] = "unique grade"
    table = {
        "email": [f"row{i}@example.org" for i in range(row_count)],
        "comment": [f"private remark {i}" if i < 15 else None for i in range(row_count)],
        "income": incomes,
        "job": jobs,
        "grade": grades,
        "rating": [7319, *rng.integers(1, 4, row_count - 1)],
    }
    pd.DataFrame(table).to_csv("survey.csv", index=False)
    options = ["--kind", "grade=ordinal:low,high,unique grade", "--kind", "rating=ordinal"]
    options += ["--min-cell-count", "1"] if min_cell_count else []
    # An uncompressed PDF with a standard font holds each figure's labels as plain text.
    Path("matplotlibrc").write_text("pdf.compression: 0\npdf.use14corefonts: True")
    page = write_report(
        str(tmp_path / "survey.csv"), *options, "--target", "income", "-p", "out_dir", "files"
    )
    for element in page("style"):
        element.decompose()
    for image in page("img"):
        del image["src"]
    figures = [path.read_text("latin-1") for path in Path("files").rglob("*.pdf")]
    figure_text = "".join(re.findall(r"\((.*?)\)", "".join(figures)))
    page_text = str(page) + "".join(path.read_text() for path in Path("files").rglob("*.csv"))
    for text in (page_text, figure_text):
        assert "nurse" in text and "example.org" not in text and str(tmp_path) not in text
        for rare_value in ("harbour master", "unique grade", "7319"):
            assert (rare_value in text) == (min_cell_count == 1), rare_value
    if min_cell_count is None:
        assert "private rem" not in page_text + figure_text
        assert not re.search(r"98,?[78]|9\.8[78]\d*e", page_text + figure_text)


def test_report_accepts_one_column_with_frequencies():
    Path("cells.csv").write_text("visits,n,x\n" + "".join(f"{k},8,?\n" for k in range(10)))
    page = write_report("cells.csv", "--weights", "n", "--kind", "visits=ordinal", "--drop", "x")
    assert "80 rows and 1 column." in page.text and "10 levels" in page.table.text


def test_report_shows_variable_labels_dates_and_the_effective_sample_size():
    rng, row_count = np.random.default_rng(0), 120
    days = rng.integers(700, size=row_count)
    table = {
        "q1": days / 100 + rng.normal(size=row_count),
        "visit": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "w": np.tile([0.5, 1.5], row_count // 2),
    }
    pyreadstat.write_sav(pd.DataFrame(table), "survey.sav", column_labels={"q1": "How <b>well?"})
    page = write_report("survey.sav", "--survey-weights", "w")
    assert "2 columns" in page.text and "effective sample size of 96" in page.text
    assert "How <b>well?" in page.table.text and re.search(
        r"from \w+ 2020 to \w+ 2021", page.table.text
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["penguins", "--target", "specie"], "Unknown column 'specie'. Did you mean 'species'"),
        (["-p", "seeds", "2"], "Unknown parameter 'seeds'"),
        (["--out", "survey.csv"], "--out must end in .html"),
        # The absent table shows that the output path is validated first.
        (["absent.csv", "--out", "report.html/a.html"], "Cannot write report.html/a.html"),
    ],
)
def test_report_prints_one_line_for_invalid_input(capsys, arguments, expected_message):
    Path("report.html").write_text("earlier")
    assert main(["report", *arguments]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith(f"mixdc: {expected_message}")
    assert Path("report.html").read_text() == "earlier"


def test_report_does_not_present_an_internal_error_as_invalid_input(tmp_path, monkeypatch):
    (tmp_path / "table_report.py").write_text("# %%\nint('internal')")
    monkeypatch.setattr(report, "ASSET_DIRECTORY", tmp_path)
    with pytest.raises(NotebookExecutionError, match="ValueError: invalid literal"):
        main(["report"])
