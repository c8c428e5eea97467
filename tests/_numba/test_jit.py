"""The cache of compiled code is reused, never stale, never required, and safe under concurrency."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mixdc._numba import jit

PACKAGE = Path(jit.__file__).parents[1]
NOTICE = "mixdc is compiling"
MODULE = "from mixdc._numba import jit\n{}\n@jit.{}\ndef {}():\n    return {}\n"


def write_leaf(package, value):
    source = MODULE.format("", "jit_entry_point", "leaf", value)
    (package / "leaf.py").write_text(source, encoding="utf-8")


@pytest.fixture
def package(tmp_path):
    """A package around the real jit.py, whose entry point calls through two other files."""
    package = tmp_path / "site" / "mixdc"
    (package / "_numba").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "_numba")
    sources = {
        "__init__.py": "",
        "top.py": MODULE.format("from mixdc.middle import run", "jit_entry_point", "top", "run()"),
        "middle.py": MODULE.format("from mixdc import leaf", "jit_internal", "run", "leaf.leaf()"),
    }
    for name, source in sources.items():
        (package / name).write_text(source, encoding="utf-8")
    write_leaf(package, 1)
    return package


def call_entry_point(package, home):
    """Return the entry point's result in a new process, and the number of compilation notices."""
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    process = subprocess.run(
        [sys.executable, "-B", "-c", "from mixdc.top import top; print(top())"],
        cwd=package.parent,
        env=environment | {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return int(process.stdout), process.stderr.count(NOTICE)


def test_jit_entry_point_reuses_cache_until_callee_changes(package, tmp_path):
    assert call_entry_point(package, tmp_path) == (1, 1)
    (package / "unrelated.py").write_text("x = 1\n", encoding="utf-8")
    assert call_entry_point(package, tmp_path) == (1, 0)
    write_leaf(package, 2)
    assert call_entry_point(package, tmp_path) == (2, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ignores HOME")
def test_jit_entry_point_supports_read_only_installation(package, tmp_path):
    # A file at the directory's path blocks writes even by root, which permissions would not.
    (package / "__pycache__").touch()
    assert call_entry_point(package, tmp_path) == (1, 1)
    assert call_entry_point(package, tmp_path) == (1, 0)
    (tmp_path / "file").touch()
    assert call_entry_point(package, tmp_path / "file") == (1, 1)


@pytest.mark.parametrize(
    "statement",
    [
        "lazy from mixdc.leaf import leaf",
        "lazy import mixdc.leaf",
        "import os, mixdc.leaf as leaf",
        "from mixdc import (\n    leaf,\n)",
        "def load():\n    if True: from mixdc.leaf import leaf",
    ],
)
def test_compute_source_digest_follows_import(statement, package, monkeypatch):
    monkeypatch.setattr(jit, "_IMPORT_ROOT", package.parent)
    monkeypatch.setattr(jit, "_read_module", jit._read_module.__wrapped__)
    (package / "top.py").write_text(statement, encoding="utf-8")
    original = jit.compute_source_digest(package / "top.py")
    (package / "middle.py").unlink()
    assert jit.compute_source_digest(package / "top.py") == original
    write_leaf(package, 2)
    assert jit.compute_source_digest(package / "top.py") != original


def test_signature_files_keep_interleaved_saves(tmp_path, monkeypatch):
    """A second writer saves another signature just before the first writer's first write."""
    first, second = (jit._SignatureFiles(str(tmp_path), "function", "stamp") for _ in range(2))
    open_for_write = first._open_for_write

    def interleave(path):
        monkeypatch.undo()
        second.save("float64", "code for float64")
        return open_for_write(path)

    monkeypatch.setattr(first, "_open_for_write", interleave)
    first.save("float32", "code for float32")
    assert second.load("float32") == "code for float32"
    assert first.load("float64") == "code for float64"


def test_signature_files_ignore_stale_or_truncated_entry(tmp_path):
    files = jit._SignatureFiles(str(tmp_path), "function", "stamp")
    files.save("key", "code")
    assert jit._SignatureFiles(str(tmp_path), "function", "new stamp").load("key") is None
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-5])
    assert files.load("key") is None


def test_package_uses_only_absolute_imports_and_jit_cache():
    """`compute_source_digest` ignores relative imports, and numba's own cache ignores callees."""
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            assert not (isinstance(node, ast.ImportFrom) and node.level), path
            if isinstance(node, ast.Call) and "jit" in ast.unparse(node.func):
                assert "cache" not in [keyword.arg for keyword in node.keywords], path
