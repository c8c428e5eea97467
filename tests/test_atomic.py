"""Atomic writes preserve the previous file, its permissions and links to it."""

import stat
from pathlib import Path

import pytest

from mixdc import InputError
from mixdc._atomic import validate_output_path, write_atomically


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_write_atomically_keeps_permissions(tmp_path, mode):
    path = tmp_path / "fit.mixdc"
    path.write_bytes(b"old")
    path.chmod(mode)
    write_atomically(path, b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", mode)


def test_write_atomically_writes_through_a_symbolic_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink() and target.read_bytes() == b"new"


def test_validate_output_path_rejects_a_directory_or_a_file_as_parent(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "new" / "report.html"):
        with pytest.raises(InputError, match="Cannot write"):
            validate_output_path(path)


def test_validate_output_path_rejects_a_read_only_file(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.touch(0o444)
    # The superuser, as in a container, may write any file.
    monkeypatch.setattr("os.access", lambda path, _: bool(Path(path).stat().st_mode & 0o200))
    with pytest.raises(InputError, match="read-only"):
        validate_output_path(path)


def test_validate_output_path_creates_nothing(tmp_path):
    validate_output_path(tmp_path / "new" / "report.html")
    assert list(tmp_path.iterdir()) == []
