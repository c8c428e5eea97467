"""The conversion of an executed notebook to HTML."""

import pytest
from bs4 import BeautifulSoup
from nbformat import v4

from mixdc import InputError
from mixdc.reporting.notebooks.export import render_markdown, render_notebook


def create_code_cell(source, *tags, printed_text=""):
    outputs = [v4.new_output("stream", text=printed_text)] if printed_text else []
    return v4.new_code_cell(source, metadata={"tags": list(tags)}, outputs=outputs)


def test_render_notebook_merges_consecutive_folded_cells():
    cells = [
        create_code_cell("a", "parameters"),
        create_code_cell("b", "injected-parameters"),
        create_code_cell("c", "hide-input", printed_text="out"),
        create_code_cell("d", "hide-input"),
        create_code_cell("e"),
        create_code_cell("f", "hide-input"),
    ]
    page = BeautifulSoup(render_notebook(v4.new_notebook(cells=cells)), "html.parser")
    blocks = page.select("main > *")
    assert [(tag.name, tag.text.replace("Show the code", "").split()) for tag in blocks] == [
        ("details", ["a", "b", "c"]),
        ("pre", ["out"]),
        ("details", ["d"]),
        ("div", ["e"]),
        ("details", ["f"]),
    ]
    assert not page.select("details[open]")


@pytest.mark.parametrize(("standalone_title", "expected"), [("", 2), ("Title", 0)])
def test_render_notebook_omits_code_and_printed_text_if_standalone(standalone_title, expected):
    notebook = v4.new_notebook(cells=[create_code_cell("private_1", printed_text="private_2")])
    assert render_notebook(notebook, standalone_title).count("private_") == expected


def test_render_markdown_keeps_punctuation_with_its_formula():
    page = BeautifulSoup(render_markdown("If $a$ is in $S$, take $n$ = 1,000."), "html.parser")
    assert [span.text for span in page.select(".nowrap")] == ["S,", "n = 1,000."]


def test_render_markdown_rejects_an_invalid_formula():
    with pytest.raises(InputError, match="undefinedmacro"):
        render_markdown(r"$\undefinedmacro$")
