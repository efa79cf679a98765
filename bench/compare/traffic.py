"""What one transaction of each workload sends and receives, in protobuf's encoding."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Traffic:
    """Adds and scales, so that a mix is the weighted sum of its parts."""

    request_bytes: float = 0
    response_bytes: float = 0
    trips: float = 0
    syncs: float = 0  # Those of the trips that wait for one.
    locked_trips: float = 0  # Those that are made while holding a lock that all clients want.

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other))))

    def __rmul__(self, times: float) -> "Traffic":
        return Traffic(*(times * part for part in astuple(self)))


def _field(size: float) -> float:
    return size + (2 if size < 128 else 3)


_ID, _TRANSACTION, _VERSION, _SMALL = 8, 3, 5, 2  # Numbers, with their tags.
_KEY, _VALUE, _COUNTER = _field(16), _field(100), _field(4)
_HOT_KEY = _field(9)
_FOUND = _VERSION + _field(_VERSION + _SMALL)  # What comes with a value: version and metadata.
_TRIP, _SYNC = Traffic(trips=1), Traffic(syncs=1)


def _alone(request: float, response: float) -> Traffic:
    return Traffic(_field(_ID + _field(request)), _field(_ID + _field(response)), 1)


def _step(request: float, response: float = 0) -> Traffic:
    return Traffic(_field(_ID + _TRANSACTION + _field(request)), _field(_ID + _field(response)))


def _page(items: float) -> float:
    return items * _field(_KEY + _VALUE + _FOUND) + _VERSION


def _write(key: float, value: float) -> float:
    """One in the list of a commit or an apply."""
    return _field(_field(key + value))


def _transaction(reads: Traffic, writes: float, trips: int) -> Traffic:
    """The begin travels with the first read. The writes are part of the commit's one request."""
    return _step(0) + reads + _step(writes, _VERSION) + trips * _TRIP + (writes > 0) * _SYNC


_GET = _alone(_KEY, _VALUE + _FOUND)
_PUT = _alone(_KEY + _VALUE, _VERSION) + _SYNC
_READ = _step(_KEY, _VALUE + _FOUND)
_WRITE = _write(_KEY, _VALUE)
_SCAN = _step(_field(2 * _KEY), _page(20))
_BALANCE = _step(_KEY, _COUNTER + _FOUND)
_PAY = _write(_KEY, _COUNTER)

TRAFFIC = {
    "point-read": _GET,
    "point-write": _PUT,
    "hot-rows": 0.5 * (_alone(_KEY, _COUNTER + _FOUND) +
                       _alone(_KEY + _SMALL, _SMALL + _VERSION) + _SYNC),
    "hot-key": _alone(_HOT_KEY + _SMALL, 2 * _SMALL + _VERSION) + _SYNC,
    "hot-key-txn": Traffic(locked_trips=1) + _transaction(
        _step(_HOT_KEY + _SMALL, _COUNTER + _FOUND), _write(_HOT_KEY, _COUNTER), trips=2),
    "transfer": _transaction(2 * _BALANCE, 2 * _PAY, trips=2),
    "ssi": 0.5 * (_transaction(_SCAN, 0, trips=2) + _transaction(2 * _SCAN, 20 * _WRITE, trips=3)),
    "bulk-insert": _alone(100 * _write(_field(17), _field(8)),
                          _SMALL + _VERSION + 100 * _field(_VERSION)) + _SYNC,
    "ycsb-a": 0.5 * (_GET + _PUT),
    "ycsb-b": 0.95 * _GET + 0.05 * _PUT,
    "ycsb-c": _GET,
    "ycsb-d": 0.95 * _GET + 0.05 * _PUT,
    "ycsb-e": 0.95 * _alone(_field(2 * _KEY) + _SMALL, _page(50.5)) + 0.05 * _PUT,
    "ycsb-f": 0.5 * (_GET + _transaction(_READ, _WRITE, trips=2)),
}
LONG_TRANSFER = _transaction(3 * _BALANCE + 2 * _READ, 3 * _PAY, trips=4)
UNARY_PUT = Traffic(_KEY + _VALUE, _VERSION, 1) + _SYNC
