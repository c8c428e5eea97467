"""Read Python source for the cache key, without its comments, docstrings and layout."""

import ast
import linecache
import sys
import sysconfig
import time
import uuid
from collections.abc import Iterable
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from types import CodeType

_LIBRARY_DIRECTORIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_START_TIME = time.time()
_get_distributions = cache(packages_distributions)


def parse_source(source: str) -> ast.Module:
    """Return the syntax tree of `source`, with `pass` instead of each docstring."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            if ast.get_docstring(node) is not None:
                node.body[0] = ast.Pass()
    return tree


def find_definition(code: CodeType) -> ast.AST | None:
    """Return the definition that compiled to `code`, or None if it is unavailable or ambiguous."""
    # Unrelated strings share the file name "<string>".
    if code.co_filename == "<string>" or _was_edited(Path(code.co_filename)):
        return None
    definitions = [
        node
        for node in ast.walk(parse_source("".join(linecache.getlines(code.co_filename))))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    return definitions[0] if len(definitions) == 1 else None


def find_imports(tree: ast.AST, module_name: str) -> set[str]:
    """Return the modules that `tree` imports. A relative import counts as `module_name`."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add(module_name if node.level else str(node.module))
    return names


def is_library(module_name: str) -> bool:
    """Return whether a module is part of mixdc or installed, rather than the user's own code."""
    package = module_name.partition(".")[0]
    if package == "mixdc" or package in sys.stdlib_module_names:
        return True
    return any(
        path.is_relative_to(directory)
        for path in _locate_package(package)
        for directory in _LIBRARY_DIRECTORIES
    )


def describe_packages(module_names: Iterable[str]) -> dict[str, list[str]]:
    """Return the version of each library, and the source of the user's packages and their imports.

    No package is imported, so the result does not depend on which ones are already loaded.
    """
    descriptions: dict[str, list[str]] = {}
    pending = list(module_names)
    while pending:
        package = pending.pop().partition(".")[0]
        if package in descriptions:
            continue
        if is_library(package):
            descriptions[package] = sorted(map(version, _get_distributions().get(package, ())))
            continue
        paths = [
            path
            for location in _locate_package(package)
            for path in (sorted(location.rglob("*.py")) if location.is_dir() else [location])
            if path.suffix == ".py"
        ]
        trees = [parse_source(path.read_text(encoding="utf-8")) for path in paths]
        pending += [name for tree in trees for name in find_imports(tree, package)]
        descriptions[package] = list(map(ast.unparse, trees))
        if any(map(_was_edited, paths)):
            descriptions[package] += _get_load_tokens(package)
    return descriptions


def _locate_package(package: str) -> list[Path]:
    """Return a top-level package's directories, or a module's file, without importing it."""
    try:
        spec = None if package == "__main__" else find_spec(package)
    except ValueError:  # A module that was created without a spec.
        return []
    if spec is None:
        return []
    return list(map(Path, spec.submodule_search_locations or filter(None, [spec.origin])))


def _was_edited(path: Path) -> bool:
    """Return whether a file changed while this process ran, so the loaded code may differ."""
    return path.is_file() and path.stat().st_mtime > _START_TIME


def _get_load_tokens(package: str) -> list[str]:
    """Return a random token per loaded module of `package`. Reloading replaces spec and token."""
    return [
        vars(module.__spec__).setdefault("mixdc_load_token", uuid.uuid4().hex)
        for name, module in sorted(sys.modules.items())
        if name.partition(".")[0] == package and module.__spec__
    ]
