"""Keys made of several fields, which sort as the tuples of those fields do.

    pack("order", "ada", 42)  # b"(order)/(ada)/00000000000000000042"

Fields of different kinds sort as strings, then integers, then times.
"""

import re
from datetime import datetime, timezone
from typing import TypeAlias

from ._internal import arguments
from .errors import InvalidArgument, OutOfRange
from .types import Data

__all__ = ["Field", "pack", "prefix", "unpack"]

Field: TypeAlias = Data | int | datetime

# ")" must sort below all that a string can go on with, so it and the bytes near it are escaped.
_NEEDS_ESCAPE = re.compile(rb"[\x00-*]")
_ESCAPE = re.compile(rb"\*([01][0-9A-F]|2[0-9A])")
_FIELD = re.compile(rb"\([^)]*\)?[^/]*|[^/]*")
_INTEGER = re.compile(rb"[0-9]{20}|-[0-9]{19}")
_TIME = re.compile(rb"@(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)\.(\d{6})Z")
_NEGATIVE_BIAS = 10**19


def pack(*fields: Field) -> bytes:
    """A field is a string, a signed 64-bit integer, or a datetime with a time zone."""
    if not fields:
        raise InvalidArgument("a tuple key needs at least one field")
    return b"/".join(map(_pack_field, fields))


def prefix(*fields: Field) -> bytes:
    """What all longer tuples with these first fields start with.

    As the key of a put with `append_version` or `suffix_from`, it gains an integer field.
    """
    return pack(*fields) + b"/"


def unpack(key: Data) -> tuple[str | int | datetime, ...]:
    """The fields of a key that `pack` can give. Any other key raises InvalidArgument.

    Times are in UTC. Bytes that are not UTF-8 come as surrogate escapes, which `pack` takes back.
    """
    key = _bytes("key", key)
    fields: list[str | int | datetime] = []
    position = 0
    while position <= len(key):
        field = _FIELD.match(key, position)
        assert field is not None  # It may be empty.
        try:
            fields.append(_unpack_field(field.group()))
        except ValueError as cause:
            raise InvalidArgument(
                f"{key!r} is not a tuple key: field {len(fields) + 1} {cause}") from None
        position = field.end() + 1
    return tuple(fields)


def _pack_field(field: Field) -> bytes:
    if isinstance(field, (str, bytes, bytearray, memoryview)):
        text = _bytes("a field", field)
        return b"(%b)" % _NEEDS_ESCAPE.sub(lambda byte: b"*%02X" % ord(byte.group()), text)
    if isinstance(field, datetime):
        return _pack_time(field)
    if isinstance(field, bool) or not hasattr(field, "__index__"):
        raise TypeError(
            f"a field must be a str, bytes, an int or a datetime, not {type(field).__name__}")
    number = arguments.integer("an integer field", field)
    return b"%020d" % number if number >= 0 else b"-%019d" % (_NEGATIVE_BIAS + number)


def _pack_time(time: datetime) -> bytes:
    if time.utcoffset() is None:
        raise InvalidArgument("a field is a datetime without a time zone")
    try:
        utc = time.astimezone(timezone.utc).replace(tzinfo=None)
    except OverflowError:
        raise OutOfRange("a time field must be in the years 1 to 9999 in UTC") from None
    return b"@%bZ" % utc.isoformat(timespec="microseconds").encode()


def _unpack_field(field: bytes) -> str | int | datetime:
    """Raises a ValueError that says what is wrong with it."""
    if not field:
        raise ValueError("is empty")
    if field.startswith(b"("):
        return _unpack_string(field)
    if field.startswith(b"@"):
        return _unpack_time(field)
    if not _INTEGER.fullmatch(field):
        raise ValueError("is neither a string in parentheses, an integer of 20 characters, nor a "
                         "time after '@'")
    negative = field.startswith(b"-")
    number = int(field[1:]) - _NEGATIVE_BIAS if negative else int(field)
    if not -arguments.INT64_MAX - 1 <= number <= arguments.INT64_MAX:
        raise ValueError("is an integer that does not fit in 64 bits")
    return number


def _unpack_string(field: bytes) -> str:
    text, closed, rest = field[1:].partition(b")")
    if not closed:
        raise ValueError("lacks its closing parenthesis")
    if rest:
        raise ValueError("goes on after its closing parenthesis")
    if stray := _NEEDS_ESCAPE.search(_ESCAPE.sub(b"", text)):
        raise ValueError("has an escape other than *00 to *2A" if stray.group() == b"*"
                         else f"has {stray.group()!r} without an escape")
    text = _ESCAPE.sub(lambda escape: bytes([int(escape.group(1), 16)]), text)
    return text.decode(errors="surrogateescape")


def _unpack_time(field: bytes) -> datetime:
    if not (parts := _TIME.fullmatch(field)):
        raise ValueError("is not a time of the form @YYYY-MM-DDTHH:MM:SS.ffffffZ")
    year, month, day, hour, minute, second, microsecond = map(int, parts.groups())
    try:
        return datetime(year, month, day, hour, minute, second, microsecond, timezone.utc)
    except ValueError as cause:
        raise ValueError(f"is a time that does not exist: {cause}") from None


def _bytes(name: str, value: Data) -> bytes:
    if not isinstance(value, str):
        return arguments.data(name, value)
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise InvalidArgument(f"{name} cannot be written as UTF-8: {error.reason}") from None
