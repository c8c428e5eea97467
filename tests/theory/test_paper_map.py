"""The links of docs/paper-map.md resolve, and it lists every result that a notebook cites."""

import re
from pathlib import Path

import pytest

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
PAPER_MAP = (DOCS_DIRECTORY / "paper-map.md").read_text(encoding="utf-8")
LINK_PATTERN = r'\[([^\[\]]+)\]\(([^)# ]*)#?([^) ]*)(?: "(\w+)")?\)'
LINKS = sorted(set(re.findall(LINK_PATTERN, PAPER_MAP)))
# A result that follows a year, as in "2008, Lemma 2.9", belongs to another work.
RESULT_PATTERN = r"(?<!\d{4}, )(?:Theorem|Corollary|Lemma|Definition) \d\.\d+|\(\d\.\d+\)"


def read_source(path):
    """Return the text of a link target. A notebook is read from its paired script."""
    return (DOCS_DIRECTORY / (path or "paper-map.md").replace(".ipynb", ".py")).read_text(
        encoding="utf-8"
    )


def list_mapped_results():
    """Return the results in the first column of the rows that link to a notebook."""
    tables = PAPER_MAP.partition("## Gaps")[0]
    labels = " ".join(re.findall(r"(?m)^\|([^|]+)\|.*\.ipynb", tables))
    results = set(re.findall(RESULT_PATTERN, labels))
    for section, first, last in re.findall(r"\((\d)\.(\d+)\)–\(\d\.(\d+)\)", labels):
        results |= {f"({section}.{k})" for k in range(int(first), int(last) + 1)}
    return results


def test_paper_map_links_are_all_parsed():
    assert len(re.findall(LINK_PATTERN, PAPER_MAP)) == PAPER_MAP.count("](")


@pytest.mark.parametrize(("label", "path", "anchor", "title"), LINKS)
def test_paper_map_link_resolves(label, path, anchor, title):
    assert (DOCS_DIRECTORY / path).exists()
    if anchor:
        headings = re.findall(r"(?m)^(?:# )?#{2,3} (.+)$", read_source(path))
        assert anchor.lower() in [heading.replace(" ", "-").lower() for heading in headings]
    if path.endswith(".py"):
        assert re.search(rf"(?m)^(def|class) {title or label.strip('`')}\b", read_source(path))


@pytest.mark.parametrize("path", sorted({link[1] for link in LINKS if link[1].endswith(".ipynb")}))
def test_paper_map_lists_results_cited_by_notebook(path):
    prose = "\n".join(line for line in read_source(path).splitlines() if line.startswith("# "))
    cited = set(re.findall(RESULT_PATTERN, prose))
    assert cited and cited <= list_mapped_results()


def test_paper_map_lists_every_numbered_result():
    result_counts = {
        "Definition 2.{}": 1, "Theorem 3.{}": 1, "Theorem 4.{}": 2, "Corollary 4.{}": 1,
        "Lemma 3.{}": 2, "Lemma 5.{}": 18, "(2.{})": 2, "(3.{})": 4, "(4.{})": 32, "(5.{})": 33,
    }  # fmt: skip
    expected = {
        label.format(k) for label, count in result_counts.items() for k in range(1, count + 1)
    }
    assert list_mapped_results() == expected
