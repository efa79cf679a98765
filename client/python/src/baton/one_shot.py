"""The parts of a one-shot transaction, for `Client.apply`. They can be kept and used again."""

from dataclasses import dataclass
from datetime import datetime

from ._internal import arguments, requests
from .types import Data, Duration
from .v1 import baton_pb2 as pb


@dataclass(frozen=True, slots=True)
class Condition:
    _message: pb.Condition

    @staticmethod
    def exists(key: Data) -> "Condition":
        return Condition(pb.Condition(key=arguments.data("key", key), exists=True))

    @staticmethod
    def absent(key: Data) -> "Condition":
        return Condition(pb.Condition(key=arguments.data("key", key), exists=False))

    @staticmethod
    def version(key: Data, version: int) -> "Condition":
        """An absent key has version 0."""
        version = arguments.unsigned("version", version)
        return Condition(pb.Condition(key=arguments.data("key", key), version=version))

    @staticmethod
    def value(key: Data, value: Data) -> "Condition":
        value = arguments.data("value", value)
        return Condition(pb.Condition(key=arguments.data("key", key), value=value))

    @staticmethod
    def counter(key: Data, *, min: int | None = None, max: int | None = None) -> "Condition":
        """The counter lies within these bounds, both included. An absent one counts as 0."""
        bounds = pb.Bounds()
        requests.set_bounds(bounds, min, max)
        return Condition(pb.Condition(key=arguments.data("key", key), counter=bounds))


@dataclass(frozen=True, slots=True)
class Operation:
    """Each does what the client's method of that name does, and sees the operations before it."""

    _message: pb.Operation

    @staticmethod
    def get(key: Data) -> "Operation":
        return Operation(pb.Operation(get=requests.get(key).get))

    @staticmethod
    def put(
        key: Data,
        value: Data,
        *,
        ttl: Duration | None = None,
        expires_at: float | datetime | None = None,
        lease: int | None = None,
        delay: Duration | None = None,
        if_absent: bool = False,
        if_version: int | None = None,
        suffix_from: int | None = None,
    ) -> "Operation":
        """`suffix_from` is the index of an earlier add, whose sum in 20 digits ends the key."""
        put = requests.put(key, value, ttl, expires_at, lease, delay, if_absent, if_version).put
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
