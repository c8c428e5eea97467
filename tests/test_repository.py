"""The repository's metadata is consistent, and every notebook runs with its quick profile."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import jupytext
import pytest
import yaml
from bs4 import BeautifulSoup

from mixdc.__main__ import main
from mixdc.reporting.grid.sources import find_imports
from mixdc.reporting.notebooks.parameters import read_defaults

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
NOTEBOOKS = sorted({path.stem for path in (ROOT / "notebooks").glob("*.*py*") if path.is_file()})
SERIES = [name for name in NOTEBOOKS if name[0].isdigit()]
parametrize_notebooks = pytest.mark.parametrize("name", NOTEBOOKS)


def read_yaml(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def read_notebook(name, suffix=".py"):
    return jupytext.read(ROOT / "notebooks" / f"{name}{suffix}")


def normalize_distribution_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def find_imported_packages(directory):
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / directory).rglob("*.py")]
    return {name.partition(".")[0] for tree in trees for name in find_imports(tree, "mixdc")}


def test_python_version_is_consistent():
    requirement = PROJECT["requires-python"]
    assert f"python{requirement}" in read_yaml(ROOT / "environment.yml")["dependencies"]
    assert f">={(ROOT / '.python-version').read_text().strip()}" == requirement


@pytest.mark.parametrize(
    ("directory", "extras"),
    [
        ("mixdc", ["dask", "scikit-learn", "benchmarks"]),
        ("notebooks", ["scikit-learn", "benchmarks"]),
        ("tests", list(PROJECT["optional-dependencies"])),
    ],
)
def test_imported_packages_are_declared(directory, extras):
    optional = [item for extra in extras for item in PROJECT["optional-dependencies"][extra]]
    declared = set(map(normalize_distribution_name, PROJECT["dependencies"] + optional))
    distributions = packages_distributions()
    undeclared = [
        package
        for package in find_imported_packages(directory) & distributions.keys() - {"mixdc"}
        if declared.isdisjoint(map(normalize_distribution_name, distributions[package]))
        and package not in sys.stdlib_module_names
    ]
    assert undeclared == []


def test_package_does_not_import_unittest():
    assert "unittest" not in find_imported_packages("mixdc")


def test_citation_matches_the_package_metadata():
    citation = read_yaml(ROOT / "CITATION.cff")
    for field in ("version", "license", "authors"):
        assert citation[field] == PROJECT[field]


@parametrize_notebooks
def test_paired_files_have_the_same_cells_and_no_output(name):
    def list_cells(notebook):
        return [(c.cell_type, c.source, c.metadata.get("tags", [])) for c in notebook.cells]

    expected, actual = read_notebook(name), read_notebook(name, ".ipynb")
    assert list_cells(actual) == list_cells(expected), f"Run jupytext --to ipynb --update {name}.py"
    assert not any(cell.get("outputs") for cell in actual.cells)
    # Plain papermill reads the kernel's name from here.
    assert actual.metadata.kernelspec.name == "python3"


@parametrize_notebooks
def test_full_profile_sets_only_existing_parameters(name):
    defaults = read_defaults(read_notebook(name))
    assert "seed" in defaults and defaults["out_dir"] == ""
    full_profile = read_yaml(ROOT / "reports" / "parameters" / f"{name}.yaml") or {}
    assert full_profile.keys() - defaults.keys() == set()


@parametrize_notebooks
def test_figures_have_captions_and_alt_text(name):
    tree = ast.parse((ROOT / "notebooks" / f"{name}.py").read_bytes())
    keyword_sets = [
        {keyword.arg for keyword in node.keywords}
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "page.display_figure"
    ]
    assert keyword_sets and all({"caption", "alt_text"} <= names for names in keyword_sets)


@pytest.mark.parametrize("name", SERIES)
def test_numbered_notebook_has_exercises_references_and_navigation(name):
    source = "\n".join(cell.source for cell in read_notebook(name).cells)
    solution_count = source.count("<summary>Solution") + source.count("display_solution(")
    assert solution_count == source.count("**Exercise ") >= 2 and "## References" in source
    index = SERIES.index(name)
    expected = SERIES[max(index - 1, 0) : index] + SERIES[index + 1 : index + 2]
    assert re.findall(r"(?:Previous|Next): \[.*?\]\((\w+)\.ipynb\)", source) == expected


@pytest.mark.notebook
@parametrize_notebooks
def test_quick_profile_runs_without_warnings_or_local_paths(name, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("MIXDC_GRID_CACHE", str(tmp_path / "cache"))
    assert main(["render", name, "--out", str(tmp_path)]) == 0
    html = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
    page = BeautifulSoup(html, "html.parser")
    assert page.select("figure img") and page.select("h2")[-1].text == "This run"
    assert not page.select(".stderr")
    assert f"{ROOT}/" not in html
