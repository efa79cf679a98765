"""Includes point one way, as the map in CONTRIBUTING.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

ENGINE = {"base", "wal", "storage", "txn"}
MAY_INCLUDE = {
    "base": set(),
    "wal": {"base"},
    "storage": {"base"},
    "txn": ENGINE,
    "ops": ENGINE,
    "replication": ENGINE,
    "proto": {"base", "grpc"},
    "server": ENGINE | {"ops", "replication", "proto", "grpc"},
    "client": {"base", "proto", "grpc"},
}

# From the lowest to the highest. "" is the folder itself.
SUBFOLDERS = {
    "storage": ["versions", "index", "tier", "history", ""],
    "txn": ["common", "ssi", "commit", "read", "history", "lock", "watch", "lifetime",
            "recovery", ""],
    "server": ["access", "quota", "monitoring", "session", "rpc", "etcd", "cluster", "",
               "program"],
    "client": ["include", "src", "shell"],
}


def included(text):
    """Our own headers as paths from the root, and those of gRPC and protobuf as `grpc`."""
    for name in re.findall(r'^#include [<"](.+)[>"]', text, re.MULTILINE):
        if name.startswith(("grpc", "google/protobuf")) or name.endswith(".pb.h"):
            yield Path("grpc")
            continue
        for start in ("", "base/include", "client/include"):
            if (ROOT / start / name).is_file():
                yield Path(start, name)


def rank(path):
    subfolder = path.parts[1] if len(path.parts) > 2 else ""
    return SUBFOLDERS[path.parts[0]].index(subfolder)


def may_include(source, header):
    folder = source.parts[0]
    if source.parts[1] == "include":  # Installed, so they can reach nothing that is not.
        return header.parts[1:2] == ("include",) and header.parts[0] in ("base", folder)
    if header.parts[0] != folder:
        return header.parts[0] in MAY_INCLUDE[folder]
    return folder not in SUBFOLDERS or rank(header) <= rank(source)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_point_down(folder):
    sources = [path.relative_to(ROOT) for pattern in ("*.h", "*.cc")
               for path in (ROOT / folder).rglob(pattern)]
    assert sources
    assert [f"{source} includes {header}" for source in sources
            for header in included((ROOT / source).read_text())
            if not may_include(source, header)] == []


@pytest.mark.parametrize("source, line", [
    ("client/src/client.cc", '#include "txn/database.h"'),
    ("client/include/baton/client.h", '#include "base/error.h"'),
    ("txn/commit/pipeline.cc", '#include "txn/lock/lock_table.h"'),
    ("txn/watch/watch.cc", '#include "txn/database.h"'),
    ("wal/log.cc", "#include <grpcpp/grpcpp.h>"),
])
def test_an_include_that_points_up_is_caught(source, line):
    (header,) = included(line)
    assert not may_include(Path(source), header)
