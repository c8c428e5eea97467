"""The page API's figures, tables and text."""

import csv

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from mixdc.reporting.notebooks import page as nb
from mixdc.reporting.notebooks.export import render_markdown


@pytest.fixture
def outputs(monkeypatch):
    displayed = []
    monkeypatch.setattr(nb, "display", lambda output: displayed.append(output.data))
    plt.switch_backend("agg")
    with plt.rc_context():
        yield displayed


def test_display_figure_keeps_its_number_when_executed_again(outputs):
    page = nb.Page("demo")
    for name in ("a", "b", "a"):
        page.display_figure(plt.figure(figsize=(1, 1)), name, caption=name)
    actual = [BeautifulSoup(render_markdown(text), "html.parser").text for text in outputs[1::2]]
    assert [text.strip() for text in actual] == ["Figure 1. a", "Figure 2. b", "Figure 1. a"]


def test_display_figure_saves_and_describes_each_panel(outputs, tmp_path):
    panels, expected = [plt.figure(figsize=(1, 1)) for _ in range(2)], ['"><b>', "second"]
    nb.Page("demo", tmp_path).display_figure(panels, "pair", alt_text=expected)
    assert [image["alt"] for image in BeautifulSoup(outputs[0], "html.parser")("img")] == expected
    assert sorted(path.name for path in tmp_path.glob("demo/*")) == ["pair_1.pdf", "pair_2.pdf"]


def test_display_table_avoids_exponents_after_rounding(outputs):
    table = pd.DataFrame({"x": [999.4, 999.7, -999.7, 12345.6, 0.12345]})
    nb.Page("demo").display_table(table, "numbers", digits=3)
    actual = [cell.text for cell in BeautifulSoup(outputs[0], "html.parser")("td")]
    assert actual == ["999", "1,000", "-1,000", "12,346", "0.123"]


def test_display_table_escapes_formulas_in_csv(outputs, tmp_path):
    table = pd.DataFrame(
        {"=SUM(A1)": pd.Categorical(["@x", "-1.5", " =1"]), "n": [-1.5, 2, 3]},
        pd.Index(["+a", "-2+3", "b"], name="=name"),
    )
    nb.Page("demo", tmp_path).display_table(table, "labels")
    assert list(csv.reader((tmp_path / "demo" / "labels.csv").read_text().splitlines())) == [
        ["'=name", "'=SUM(A1)", "n"],
        ["'+a", "'@x", "-1.5"],
        ["'-2+3", "-1.5", "2.0"],
        ["b", "' =1", "3.0"],
    ]


def test_format_list_joins_items():
    assert [nb.format_list("abc"[:n]) for n in range(4)] == ["none", "a", "a and b", "a, b and c"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"$_*`\\{}[]()<>&#|\"'!~-1. \né", "<script>", "&lt;", "http://a"]))
)
def test_escape_markdown_renders_literally(fragments):
    text = "".join(fragments)
    escaped = nb.escape_markdown(text)
    page = BeautifulSoup(render_markdown(f"{escaped} and {escaped}."), "html.parser")
    assert {tag.name for tag in page.find_all()} <= {"p", "span"}
    assert page.text.split() == f"{text} and {text.strip()}.".split()
