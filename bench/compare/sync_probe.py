"""The time that the disk alone takes for one flush of the log."""

import contextlib
import fcntl
import itertools
import mmap
import os
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from baton_probes import MIB, Baton
from lab import Figures, Lab, Probe, scratch
from processes import Failure

BLOCK_BYTES = 4096
SEGMENT_BYTES = 16 * MIB


@contextlib.contextmanager
def _segment(path: Path) -> Iterator[int]:
    """Opened as base/posix_file_system.cc does, and filled with zeros as wal/segments.cc does."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        with contextlib.suppress(OSError):  # The log, too, does without it where it is refused.
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_DIRECT)
        with mmap.mmap(-1, MIB) as zeros:  # A mapping is aligned, as a direct write needs.
            for offset in range(0, SEGMENT_BYTES, MIB):
                os.pwrite(file, zeros, offset)
        os.fdatasync(file)
        yield file
    finally:
        os.close(file)


def _flushes(file: int, seconds: float) -> list[float]:
    """The seconds that each took. They go round the file, as the log reuses its segments."""
    times: list[float] = []
    offsets = itertools.cycle(range(0, SEGMENT_BYTES, BLOCK_BYTES))
    with mmap.mmap(-1, BLOCK_BYTES) as block:
        block.write(os.urandom(BLOCK_BYTES))  # A virtual disk may take a short cut for zeros.
        end = time.perf_counter() + seconds
        while (began := time.perf_counter()) < end or not times:
            os.pwrite(file, block, next(offsets))
            os.fdatasync(file)
            times.append(time.perf_counter() - began)
    return times


@dataclass(frozen=True)
class Sync(Probe):
    of: Baton  # A disk's speed drifts, so each of these has a measurement next to its own.

    def label(self) -> str:
        return f"write and sync, beside {self.of.label()}"

    def subject(self) -> Hashable:
        return self.of.subject()

    def measure(self, lab: Lab) -> Figures:
        try:
            with scratch() as directory, _segment(directory / "segment") as file:
                times = _flushes(file, lab.seconds / 2)
        except OSError as failure:
            raise Failure(f"could not write and sync: {failure}") from None
        return {"rate": len(times) / sum(times), "p50_us": 1e6 * median(times)}
