"""A file that takes its name only when it is whole."""

import os
import tempfile
from pathlib import Path
from typing import BinaryIO

from ..errors import InvalidArgument


class StagedFile:
    """Closing it without `publish` leaves the path as it was. Only its owner can read it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).resolve()
        if self._path.exists() and not self._path.is_file():
            raise InvalidArgument(f"{os.fspath(path)!r} is not a regular file")
        descriptor, name = tempfile.mkstemp(".partial", f"{self._path.name}.", self._path.parent)
        self._staged = Path(name)
        self.file: BinaryIO = open(descriptor, "wb")

    def publish(self) -> None:
        self.file.flush()
        os.fsync(self.file)
        self._staged.replace(self._path)
        directory = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)

    def close(self) -> None:
        self._staged.unlink(missing_ok=True)
        self.file.close()
