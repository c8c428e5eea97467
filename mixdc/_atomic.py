"""Write files atomically, so that an interrupted write leaves the previous version intact."""

import os
import stat
import tempfile
import uuid
from pathlib import Path

from mixdc.exceptions import InputError


def validate_output_path(path: Path) -> None:
    """Raise `InputError` if `write_atomically` could not write `path`. Nothing is created."""
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Choose another path.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another path.")
        # Permission bits do not reveal read-only mounts or quotas, so attempt a write.
        tempfile.TemporaryFile(dir=next(filter(Path.exists, target.parents))).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Write a temporary file and rename it to `path`, creating parent directories as needed.

    An existing file keeps its permissions, and a symbolic link keeps its target.
    """
    validate_output_path(path)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if target.exists():
            # Set before writing, so that private content is never readable by other users.
            mode = stat.S_IMODE(target.stat().st_mode)
            temporary_path.touch(mode)
            temporary_path.chmod(mode)
        temporary_path.write_bytes(content)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
