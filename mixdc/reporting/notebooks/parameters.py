"""A notebook's parameters: read from its tagged cell, and validated before it is executed."""

import ast
from collections.abc import Mapping

import yaml
lazy from nbformat import NotebookNode

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError


def parse_literal_assignments(source: str) -> dict[str, object]:
    """Return the names that `source` binds to literals, with their values."""
    values = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                try:
                    values[name] = ast.literal_eval(value or "None")
                except ValueError:
                    continue  # A derived value is not a parameter: papermill could not update it.
    return values


def read_defaults(notebook: NotebookNode) -> dict[str, object]:
    """Return the parameters of `notebook` with their default values."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    return parse_literal_assignments("\n".join(cell.source for cell in cells))


def resolve_parameters(notebook: NotebookNode, values: Mapping[str, object]) -> dict[str, object]:
    """Validate the names in `values`, and convert each value to the type of its default."""
    defaults = read_defaults(notebook)
    validate_known_names(values, defaults, "parameter")
    return {name: _convert_value(name, value, defaults[name]) for name, value in values.items()}


def _convert_value(name: str, value: object, default: object) -> object:
    if isinstance(default, str):
        return value if value is None else str(value)
    expects_list = isinstance(default, list | tuple)
    if isinstance(value, str):
        # A list may be written without its brackets: 250,500.
        needs_brackets = expects_list and not value.lstrip().startswith(("[", "("))
        value = _parse_value(name, f"[{value}]" if needs_brackets else value)
    if default is None or value is None or (expects_list and isinstance(value, list)):
        return value
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if type(default) is int and isinstance(value, float):
        return int(value) if value.is_integer() else value
    if type(value) is not type(default):
        raise InputError(
            f"Parameter {name!r} must be of type {type(default).__name__}, like its default "
            f"{default!r}; got {value!r}."
        )
    return value


def _parse_value(name: str, text: str) -> object:
    """Parse `text` as a Python literal (1e-3, None), or else as YAML (false, [a, b])."""
    try:
        return _convert_tuples_to_lists(ast.literal_eval(text))
    except ValueError, SyntaxError:
        pass
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(
            f"Parameter {name!r}: cannot parse {text!r}. Check its brackets and quotes."
        ) from None


def _convert_tuples_to_lists(value: object) -> object:
    """Replace tuples recursively, because papermill would inject a tuple as a string."""
    if isinstance(value, list | tuple):
        return [_convert_tuples_to_lists(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_tuples_to_lists(item) for key, item in value.items()}
    return value
