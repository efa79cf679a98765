"""Checks and converts what callers pass.

On the wire, 0 and the empty string mean "none". So a caller's 0 or "" is refused wherever it would
silently turn into no lifetime, no limit or no idempotency id.
"""

import math
import operator
import string
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import TypeVar
from urllib.parse import quote

from ..errors import InvalidArgument, OutOfRange
from ..types import Data, Duration

T = TypeVar("T")

INT64_MAX = 2**63 - 1
_LABEL_BYTES_MAX = 256


def data(name: str, value: Data) -> bytes:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if not isinstance(value, str):
        raise TypeError(f"{name} must be bytes or str, not {type(value).__name__}")
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise InvalidArgument(f"{name} cannot be sent as UTF-8: {error.reason}") from None


def nonempty(name: str, value: Data) -> bytes:
    if not (encoded := data(name, value)):
        raise InvalidArgument(f"{name} is empty")
    return encoded


def keys(name: str, values: Iterable[Data]) -> list[bytes]:
    if isinstance(values, (str, bytes, bytearray, memoryview)):
        raise TypeError(f"{name} must be a list of keys, not one key")
    return [data(f"each of {name}", key) for key in values]


def label(name: str, value: Data) -> str:
    """A label as the server keeps it. gRPC refuses a header that is not printable ASCII."""
    printable = quote(data(name, value)[:_LABEL_BYTES_MAX], safe=string.punctuation + " ")
    return printable[:_LABEL_BYTES_MAX]


def each(name: str, values: Iterable[T], kind: type[T]) -> Iterator[T]:
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"{name} must hold baton.{kind.__name__}s, not {type(value).__name__}")
        yield value


def integer(name: str, value: int, least: int = -INT64_MAX - 1, most: int = INT64_MAX) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}") from None
    if not least <= value <= most:
        raise OutOfRange(f"{name} must be from {least} to {most}")
    return value


def unsigned(name: str, value: int, least: int = 0) -> int:
    return integer(name, value, least, 2**64 - 1)


def seconds(name: str, value: Duration) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, (int, float)):
        raise TypeError(f"{name} must be seconds or a timedelta, not {type(value).__name__}")
    if math.isnan(value):
        raise InvalidArgument(f"{name} is not a number")
    return value


def time_limit(name: str, value: Duration | None) -> float:
    return math.inf if value is None else seconds(name, value)


def milliseconds(name: str, value: Duration | None) -> int:
    """Gives 0 for None, and for nothing else."""
    if value is None:
        return 0
    length = seconds(name, value)
    if length <= 0:
        raise InvalidArgument(f"{name} must be positive, not {length}")
    if length * 1000 > INT64_MAX:
        raise OutOfRange(f"{name} of {length} seconds is too long")
    return max(1, round(length * 1000))


def unix_milliseconds(name: str, value: float | datetime | None) -> int:
    if isinstance(value, datetime):
        value = value.timestamp()
    elif not (value is None or isinstance(value, (int, float))):
        raise TypeError(f"{name} must be a datetime or a Unix time, not {type(value).__name__}")
    return milliseconds(name, value)
