"""Makes the entries of a scan, which is most of what a scan costs in Python.

A frozen dataclass's constructor looks up each field by name to get around its own guard. Filling
the slots directly is much faster, so this must set every field of Entry and Metadata.
"""

from collections.abc import Iterator
from dataclasses import fields

from ..types import Entry, Metadata
from ..v1 import baton_pb2 as pb

_new = object.__new__
_set_key, _set_value, _set_version, _set_expires_at, _set_ttl, _set_metadata = (
    vars(Entry)[field.name].__set__ for field in fields(Entry))
_set_created, _set_writes, _set_lease, _set_delayed_until = (
    vars(Metadata)[field.name].__set__ for field in fields(Metadata))


def entries(page: pb.ScanResponse | pb.OperationResult) -> Iterator[Entry]:
    return map(_entry, page.items)


def _entry(item: pb.Item) -> Entry:
    known = item.metadata
    metadata = _new(Metadata)
    _set_created(metadata, known.created)
    _set_writes(metadata, known.writes)
    _set_lease(metadata, known.lease or None)
    _set_delayed_until(metadata, known.delayed_until_ms / 1000 or None)

    expires_at_ms = item.expires_at_ms
    entry = _new(Entry)
    _set_key(entry, item.key)
    _set_value(entry, item.value)
    _set_version(entry, item.version)
    _set_expires_at(entry, expires_at_ms / 1000 if expires_at_ms else None)
    _set_ttl(entry, item.ttl_ms / 1000 if expires_at_ms else None)
    _set_metadata(entry, metadata)
    return entry
