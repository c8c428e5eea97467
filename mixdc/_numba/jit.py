"""The only wrappers of numba's `njit`, with an on-disk cache that is safe to rely on.

numba's own cache has two faults. It checks only the file that defines a function, so it returns
stale code after a callee in another file changes. And its index file is updated without a lock,
so concurrent processes can map a signature to another signature's code.
"""

import ast
import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

njit: Any = numba.njit  # its stubs omit the options used here
_IMPORT_ROOT = Path(__file__).parents[2]


def get_thread_count() -> int:
    """Return the number of usable cores, or NUMBA_NUM_THREADS if that is set."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def jit_entry_point(function: Callable[..., Any], **options: Any) -> Any:
    """Compile and cache a function that Python calls. It releases the GIL, and 1/0 is inf."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with contextlib.suppress(RuntimeError):  # no cache directory is writable
        function_cache = FunctionCache(function)
        function_cache._cache_file = _SignatureFiles(
            cache_path=function_cache.cache_path,
            filename_base=function_cache._impl.filename_base,
            source_stamp=compute_source_digest(Path(function.__code__.co_filename)),
        )
        compiled._cache = function_cache
    return compiled


def jit_internal(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only compiled code calls. Omitting the wrapper saves time."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(error_model="numpy", **options)(function)


def jit_inline(function: Callable[..., Any]) -> Any:
    """Inline a large function into its only caller, so its callees are optimised once less."""
    return jit_internal(function, inline="always")


def jit_no_allocation(function: Callable[..., Any]) -> Any:
    """Compile an internal function that allocates nothing, without reference counting."""
    return jit_internal(function, _nrt=False)


def jit_vectorized(function: Callable[..., Any]) -> Any:
    """Like `jit_no_allocation`, but LLVM may reorder sums, which lets it vectorise them."""
    return jit_internal(function, _nrt=False, fastmath={"reassoc", "contract"})


def compute_source_digest(path: Path) -> str:
    """Hash a source file and every mixdc module that it imports, directly or transitively."""
    sources: dict[Path, bytes] = {}
    pending = [path]
    while pending:
        if (source_path := pending.pop()) not in sources:
            sources[source_path], imported_paths = _read_module(source_path)
            pending += imported_paths
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()


@cache
def _read_module(path: Path) -> tuple[bytes, list[Path]]:
    """Return a module's source and the paths of the mixdc modules that it imports."""
    if not path.is_file():
        return b"", []
    source = path.read_bytes()
    candidates = [
        _IMPORT_ROOT / (name.replace(".", "/") + suffix)
        for name in _find_imported_names(ast.parse(source))
        if name.partition(".")[0] == "mixdc"
        for suffix in (".py", "/__init__.py")
    ]
    return source, [candidate for candidate in candidates if candidate.is_file()]


def _find_imported_names(node: ast.AST) -> Iterator[str]:
    """Yield every dotted name that an absolute import, lazy or not, may load as a module."""
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=str(module), names=aliases):
            yield from (module, *(f"{module}.{alias.name}" for alias in aliases))
        case _ if not isinstance(node, ast.expr):  # most nodes are, and they hold no import
            for child in ast.iter_child_nodes(node):
                yield from _find_imported_names(child)


class _SignatureFiles(IndexDataCacheFile):
    """One self-describing file for each signature. Writes are atomic, and there is no index."""

    def save(self, key: object, data: object) -> None:
        with self._open_for_write(self._get_path(key)) as file:
            file.write(self._get_header() + self._dump((key, data)))

    def load(self, key: object) -> object:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            with open(self._get_path(key), "rb") as file:
                # Stale entries may name classes that no longer exist, so check before unpickling.
                if file.readline() == self._get_header():
                    stored_key, data = pickle.load(file)
                    return data if stored_key == key else None
        return None

    def _get_header(self) -> bytes:
        return f"{self._version} {self._source_stamp}\n".encode()

    def _get_path(self, key: object) -> str:
        number = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6])
        return self._data_path(self._data_name(number))


class _CompilationNotice(event.Listener):
    """Print one notice for each process in which a mixdc function misses the cache."""

    is_shown = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.is_shown and module.startswith("mixdc."):
            self.is_shown = True
            print("mixdc is compiling; later runs reuse the result.", file=sys.stderr, flush=True)

    def on_end(self, ended: event.Event) -> None:
        """Do nothing; `Listener` requires this method."""


event.register("numba:compile", _CompilationNotice())
