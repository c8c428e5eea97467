"""Cache keys: digests of code and data that change whenever a result could."""

import ast
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np
from joblib.hashing import NumpyHasher

from mixdc.reporting.grid import sources

# Every other part of mixdc can affect a result, so a new subpackage is covered by default.
_PRESENTATION_MODULES = ("reporting", "__main__.py")
_NUMERICAL_LIBRARIES = ("numpy", "scipy", "pandas", "numba")


def compute_digest(value: object) -> str:
    """Return a digest of `value`, in which a function includes the globals and imports it uses."""
    return _SourceHasher().hash(value)


def compute_package_digest(root: Path) -> str:
    """Return a digest of mixdc's files in `root` and of the numerical libraries' versions."""
    contents = {}
    for path in (*root.rglob("*.py"), *root.rglob("*.csv")):
        relative_path = path.relative_to(root)
        if relative_path.parts[0] not in _PRESENTATION_MODULES:
            text = path.read_text(encoding="utf-8")
            normalized = ast.unparse(sources.parse_source(text)) if path.suffix == ".py" else text
            contents[relative_path.as_posix()] = normalized
    return compute_digest((contents, [version(name) for name in _NUMERICAL_LIBRARIES]))


def _iterate_names(code: CodeType) -> Iterator[str]:
    """Yield the global, attribute and module names in `code` and its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


def _describe_function(function: FunctionType) -> object:
    # Without source, as after exec(), any name may be a global or an imported module.
    global_names = module_names = set(_iterate_names(function.__code__))
    if definition := sources.find_definition(function.__code__):
        variables = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
        global_names = global_names & variables
        module_names = sources.find_imports(definition, function.__module__)
    namespace = function.__globals__
    return (
        ast.unparse(definition) if definition else function.__code__,
        sources.describe_packages(module_names),
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        # Unlike indexing, eval resolves a lazy import.
        {name: eval(name, namespace) for name in global_names & namespace.keys()},
    )


def _describe_class(cls: type) -> object:
    members = {
        name: member.fget if isinstance(member, property) else getattr(member, "func", member)
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    members.pop("__annotate_func__", None)  # Its closure holds the class's line number.
    return cls.__qualname__, cls.__bases__, members


class _SourceHasher(NumpyHasher):
    """Extend joblib's hasher, which identifies functions and classes by name, to their code."""

    def __init__(self) -> None:
        super().__init__(hash_name="sha1")
        self._visit_order: dict[object, int] = {}

    def save(self, obj: object) -> None:
        super().save(self._describe(obj))

    def _describe(self, value: object) -> object:
        if isinstance(value, ModuleType):
            return value.__name__, sources.describe_packages([value.__name__])
        if isinstance(value, CodeType):  # Opaque, and without file name or line numbers.
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, np.ufunc):  # Pickling one searches, and so loads, every lazy module.
            return "ufunc", value.__name__
        if isinstance(value, frozenset):  # joblib sorts the elements of a set only.
            return "frozenset", set(value)
        if isinstance(value, staticmethod | classmethod):
            return self._describe(value.__func__)
        if not isinstance(value, FunctionType | type):
            # A cached or compiled function counts as the function that it wraps.
            wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
            return value if wrapped is None else self._describe(wrapped)
        module_name = value.__module__ or "__main__"
        if "<" not in value.__qualname__ and sources.is_library(module_name):
            # A string, because joblib would visit the classes inside a container recursively.
            return f"{module_name}.{value.__qualname__} {sources.describe_packages([module_name])}"
        if value in self._visit_order:  # Recursion.
            return "visited", self._visit_order[value]
        self._visit_order[value] = len(self._visit_order)
        return _describe_class(value) if isinstance(value, type) else _describe_function(value)


# Computed at import, so that it describes the loaded code even if the files change later.
PACKAGE_DIGEST = compute_package_digest(Path(__file__).parents[2])
