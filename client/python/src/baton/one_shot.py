"""The parts of a one-shot transaction, for `Client.apply`. They can be kept and used again."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from ._internal import arguments, requests
from .errors import InvalidArgument, TooLarge
from .types import Data, Duration
from .v1 import baton_pb2 as pb

_NESTING_MAX = 32


class Comparison(enum.Enum):
    """How what a key has must compare with what a condition gives. Values compare as bytes."""

    EQUAL = pb.COMPARISON_EQUAL
    NOT_EQUAL = pb.COMPARISON_NOT_EQUAL
    LESS = pb.COMPARISON_LESS
    AT_MOST = pb.COMPARISON_AT_MOST
    GREATER = pb.COMPARISON_GREATER
    AT_LEAST = pb.COMPARISON_AT_LEAST


@dataclass(frozen=True, slots=True, kw_only=True)
class KeyRange:
    """The keys that meet every bound, in place of a condition's key. `end` is excluded.

    The condition must then hold for each of them. A range without keys counts as one absent key.
    """

    prefix: Data = b""
    start: Data = b""
    end: Data = b""


@dataclass(frozen=True, slots=True)
class Condition:
    """A test of the data as it was before the request, even in a nested one-shot."""

    _message: pb.Condition

    @staticmethod
    def exists(key: Data | KeyRange) -> "Condition":
        return _condition(key, pb.Condition(exists=True))

    @staticmethod
    def absent(key: Data | KeyRange) -> "Condition":
        return _condition(key, pb.Condition(exists=False))

    @staticmethod
    def version(
        key: Data | KeyRange, version: int, comparison: Comparison = Comparison.EQUAL
    ) -> "Condition":
        """An absent key has version 0."""
        version = arguments.unsigned("version", version)
        return _condition(key, pb.Condition(version=version), comparison)

    @staticmethod
    def value(
        key: Data | KeyRange, value: Data, comparison: Comparison = Comparison.EQUAL
    ) -> "Condition":
        """No comparison holds for an absent key."""
        return _condition(key, pb.Condition(value=arguments.data("value", value)), comparison)

    @staticmethod
    def counter(
        key: Data | KeyRange, *, min: int | None = None, max: int | None = None
    ) -> "Condition":
        """The counter lies within these bounds, both included. An absent one counts as 0."""
        bounds = pb.Bounds()
        requests.set_bounds(bounds, min, max)
        return _condition(key, pb.Condition(counter=bounds))

    @staticmethod
    def created(
        key: Data | KeyRange, version: int, comparison: Comparison = Comparison.EQUAL
    ) -> "Condition":
        """Tests the version that created the key, which is 0 for an absent one."""
        version = arguments.unsigned("version", version)
        return _condition(key, pb.Condition(created=version), comparison)

    @staticmethod
    def writes(
        key: Data | KeyRange, writes: int, comparison: Comparison = Comparison.EQUAL
    ) -> "Condition":
        """Tests how often the key has been written, which is 0 for an absent one."""
        writes = arguments.unsigned("writes", writes)
        return _condition(key, pb.Condition(writes=writes), comparison)

    @staticmethod
    def lease(
        key: Data | KeyRange, lease: int | None, comparison: Comparison = Comparison.EQUAL
    ) -> "Condition":
        """Tests the id of the key's lease. None stands for no lease, and is less than every id."""
        lease = 0 if lease is None else arguments.unsigned("a lease's id", lease, least=1)
        return _condition(key, pb.Condition(lease=lease), comparison)


@dataclass(frozen=True, slots=True)
class Operation:
    """Each does what the client's method of that name does, and sees the operations before it."""

    _message: pb.Operation
    _depth: int = 0  # Of nesting.

    @staticmethod
    def get(key: Data) -> "Operation":
        return Operation(pb.Operation(get=requests.get(key).get))

    @staticmethod
    def put(
        key: Data,
        value: Data | None = None,
        *,
        ttl: Duration | None = None,
        expires_at: float | datetime | None = None,
        lease: int | None = None,
        delay: Duration | None = None,
        if_absent: bool = False,
        if_version: int | None = None,
        suffix_from: int | None = None,
        keep_value: bool = False,
        keep_lifetime: bool = False,
        append_version: bool = False,
    ) -> "Operation":
        """`suffix_from` is the index of an earlier add, whose sum in 20 digits ends the key.

        With that or `append_version`, the operation's result has the whole key.

        `keep_value` leaves the key's value as it is, and `keep_lifetime` its lease and lifetime.
        With either, the key must exist.
        """
        if (value is None) != bool(keep_value):
            raise InvalidArgument("a put needs either a value, or keep_value=True")
        value = b"" if value is None else value
        put = requests.put(key, value, ttl, expires_at, lease, delay, if_absent, if_version,
                           append_version).put
        put.keep_value = keep_value
        put.keep_lifetime = keep_lifetime
        if suffix_from is not None:
            put.suffix_from = arguments.integer("suffix_from", suffix_from, 0, 2**32 - 1)
        return Operation(pb.Operation(put=put))

    @staticmethod
    def delete(key: Data, *, if_version: int | None = None) -> "Operation":
        return Operation(pb.Operation(delete=requests.delete(key, if_version).delete))

    @staticmethod
    def add(
        key: Data,
        delta: int,
        *,
        min: int | None = None,
        max: int | None = None,
        ttl: Duration | None = None,
    ) -> "Operation":
        return Operation(pb.Operation(add=requests.add(key, delta, min, max, ttl).add))

    @staticmethod
    def expire(key: Data, ttl: Duration | None, *, if_version: int | None = None) -> "Operation":
        return Operation(pb.Operation(expire=requests.expire(key, ttl, if_version).expire))

    @staticmethod
    def scan(
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        limit: int | None = None,
        reverse: bool = False,
        keys_only: bool = False,
    ) -> "Operation":
        """It has no pages, so all that it finds must fit in the one-shot's reply."""
        keys = requests.key_range(prefix, start, end)
        return Operation(pb.Operation(scan=requests.scan(keys, limit, reverse, keys_only).scan))

    @staticmethod
    def count(*, prefix: Data = b"", start: Data = b"", end: Data = b"") -> "Operation":
        keys = requests.key_range(prefix, start, end)
        return Operation(pb.Operation(count=requests.count(keys).count))

    @staticmethod
    def clear(
        *,
        prefix: Data = requests.NO_BOUND,
        start: Data = requests.NO_BOUND,
        end: Data = requests.NO_BOUND,
        everything: bool = False,
    ) -> "Operation":
        return Operation(pb.Operation(clear=requests.clear(prefix, start, end, everything).clear))

    @staticmethod
    def nested(
        operations: Iterable["Operation"] = (),
        *,
        conditions: Iterable[Condition] = (),
        else_operations: Iterable["Operation"] = (),
    ) -> "Operation":
        """A one-shot within the one-shot, with the arguments of `apply`."""
        branches = tuple(operations), tuple(else_operations)
        nested = apply_request(conditions, *branches)
        depth = 1 + max((inner._depth for branch in branches for inner in branch), default=0)
        if depth > _NESTING_MAX:
            raise TooLarge(f"a one-shot exceeds the limit of {_NESTING_MAX} levels of nesting")
        return Operation(pb.Operation(nested=nested), depth)

    @staticmethod
    def fail(reason: Data) -> "Operation":
        """Makes `apply` write nothing, and raise a ConditionFailed that quotes the reason."""
        return Operation(pb.Operation(fail=arguments.data("reason", reason)))


def apply_request(
    conditions: Iterable[Condition],
    operations: Iterable[Operation],
    else_operations: Iterable[Operation],
) -> pb.ApplyRequest:
    return pb.ApplyRequest(
        conditions=[c._message for c in arguments.each("conditions", conditions, Condition)],
        operations=[o._message for o in arguments.each("operations", operations, Operation)],
        else_operations=[
            o._message for o in arguments.each("else_operations", else_operations, Operation)
        ],
    )


def _condition(
    key: Data | KeyRange, test: pb.Condition, comparison: Comparison = Comparison.EQUAL
) -> Condition:
    if not isinstance(comparison, Comparison):
        raise TypeError(f"comparison must be a baton.Comparison, not {type(comparison).__name__}")
    test.comparison = comparison.value
    if isinstance(key, KeyRange):
        test.range.CopyFrom(requests.key_range(key.prefix, key.start, key.end))
    else:
        test.key = arguments.data("key", key)
    return Condition(test)
