"""Paths of files, and saving one so that a failure loses nothing."""

import os
import shutil
import tempfile
from pathlib import Path

Where = str | os.PathLike[str]


def as_path(path: Where) -> Path:
    """A checked path."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path is {path!r}; expected the name of a file.")
    return Path(path)


def save(path: Where, content: bytes) -> None:
    """Write a file. One that exists is replaced only once its successor is complete."""
    path = as_path(path)
    if path.exists() and not path.is_file():  # a device or a pipe
        path.write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content)
            if target.exists():
                target.open("a").close()  # refuses a file that is read-only
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
