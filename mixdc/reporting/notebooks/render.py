"""`mixdc render`: execute the repository's notebooks with a profile, and index their reports."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import jupytext
import yaml

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.reporting.notebooks.execute import NotebookExecutionError, write_report
from mixdc.reporting.notebooks.index import write_index
from mixdc.reporting.notebooks.parameters import read_defaults, resolve_parameters


def render_notebooks(
    requested_names: Sequence[str],
    profile: str,
    overrides: Mapping[str, str],
    output_directory: Path | None = None,
) -> list[str]:
    """Render the requested notebooks, or all, and return the names of those that failed."""
    root = _find_repository_root()
    paths = {path.stem: path for path in sorted((root / "notebooks").glob("*.py"))}
    names = [_resolve_name(name, list(paths)) for name in requested_names] or list(paths)
    parameters = _collect_parameters({name: paths[name] for name in names}, profile, overrides)
    committed_directory = root / "reports"
    if output_directory is None:
        output_directory = committed_directory / ("" if profile == "full" else "quick")
    if profile != "full" and output_directory.resolve() == committed_directory:
        raise InputError("reports/ holds the full reports. Choose another --out for a quick run.")

    failed_names = []
    for name, values in parameters.items():
        output_path = output_directory / f"{name}.html"
        if missing_paths := _find_missing_data(list(values.values()), root):
            print(
                f"Skipped {name}: {missing_paths[0]} is missing (docs/batch-runs.md gives its "
                "source). Any existing report is kept."
            )
            continue
        try:
            write_report(paths[name], values, output_path, root)
            print(f"Wrote {output_path}", flush=True)
        except NotebookExecutionError as error:
            print(error, file=sys.stderr)
            failed_names.append(name)
        except (InputError, OSError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed_names.append(name)
    print(f"Wrote {write_index(output_directory, list(paths))}")
    return failed_names


def _find_repository_root() -> Path:
    working_directory = Path.cwd().resolve()
    for directory in (working_directory, *working_directory.parents):
        if any((directory / "notebooks").glob("*.py")):
            return directory
    raise InputError("Found no notebooks/ directory. Run `mixdc render` inside the repository.")


def _resolve_name(requested_name: str, names: list[str]) -> str:
    """Identify a notebook by its path, its name, its number or its name without the number."""
    stem = Path(requested_name).stem
    for name in names:
        if stem.zfill(2) in (name, *name.split("_", 1)):
            return name
    validate_known_names([stem], names, "notebook")
    return stem


def _collect_parameters(
    paths: Mapping[str, Path], profile: str, overrides: Mapping[str, str]
) -> dict[str, dict[str, object]]:
    """Return each notebook's validated parameters. An override applies wherever it is defined."""
    notebooks = {name: jupytext.read(path) for name, path in paths.items()}
    defaults = {name: read_defaults(notebook) for name, notebook in notebooks.items()}
    validate_known_names(overrides, sorted(set().union(*defaults.values())), "parameter")
    parameters = {}
    for name, notebook in notebooks.items():
        profile_path = paths[name].parents[1] / "reports" / "parameters" / f"{name}.yaml"
        values: dict[str, object] = {}
        if profile == "full" and profile_path.exists():
            values = yaml.safe_load(profile_path.read_text(encoding="utf-8")) or {}
        values |= {key: value for key, value in overrides.items() if key in defaults[name]}
        try:
            parameters[name] = resolve_parameters(notebook, values)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return parameters


def _find_missing_data(value: object, root: Path) -> list[str]:
    """Return the paths in `value` that name an absent file in the untracked data/ directory."""
    if isinstance(value, list):
        return [path for item in value for path in _find_missing_data(item, root)]
    if isinstance(value, str) and value.startswith("data/") and Path(value).suffix:
        return [] if (root / value).exists() else [value]
    return []
