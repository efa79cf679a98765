"""The return value of a `run` as the result that its idempotency id stores: a Python literal.

Unlike a pickle, a literal runs no code when it is read. Unlike JSON, it keeps bytes and tuples.
"""

import ast
import cmath
from contextlib import suppress
from typing import Any

_BYTES_MAX = 64 << 10  # The server's limit.
_DEPTH_MAX = 100  # Python's parser gives up at about 200.
_PARSE_TRIES = 10

# By how they print and compare, which takes in the subclasses that change neither.
_KINDS: dict[tuple[object, object], type] = {
    (kind.__repr__, kind.__eq__): kind
    for kind in (type(None), bool, int, float, complex, str, bytes, tuple, list, set, dict)
}


def encode(value: object) -> bytes | None:
    """Gives None for a value that would not come back equal, or is too large. Never raises."""
    with suppress(Exception):  # A subclass's own methods may raise anything.
        if _is_short_literal(value) and len(encoded := repr(value).encode()) <= _BYTES_MAX:
            return encoded
    return None


def decode(result: bytes | None) -> Any:
    if result is None:
        raise LookupError(
            "an earlier request committed this idempotency id and stored no value, as a run does "
            "if its function commits by itself, or returns no Python literal or over 64KiB; return "
            "a small value made of None, bools, finite numbers, str, bytes, tuples, lists, sets "
            "and dicts")
    try:
        return _parse(result.decode())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise LookupError("the result stored with this idempotency id is no Python literal, so it "
                          "is not from `run`; read it as look_up_id(id).result") from None


def _parse(text: str) -> Any:
    """Some releases of Python 3.11 and 3.12 raise SystemError when two threads parse at once."""
    for _ in range(_PARSE_TRIES - 1):
        with suppress(SystemError):
            return ast.literal_eval(text)
    return ast.literal_eval(text)


def _is_short_literal(value: object) -> bool:
    """Whether `literal_eval` would give it back, unless its `repr` is sure to be too long.

    The commit holds its locks meanwhile, so the work is bounded by the limit and not by the value.
    Trying `repr` and `literal_eval` would not be, and could upset another thread: see `_parse`.
    """
    room = _BYTES_MAX
    level: list[Any] = [value]
    for _ in range(_DEPTH_MAX):
        below: list[Any] = []
        for part in level:
            kind = _KINDS.get((type(part).__repr__, type(part).__eq__))
            if kind is None or (kind is set and type(part) is not set):  # That prints its name.
                return False
            if kind in (float, complex) and not cmath.isfinite(part):
                return False
            if kind is int:
                room -= part.bit_length() // 4
            elif kind in (str, bytes):
                room -= len(part)
            elif kind in (tuple, list, set, dict) and (room := room - 2 * len(part)) >= 0:
                below += [*part, *part.values()] if kind is dict else part
            if room < 0:
                return False
        if not (level := below):
            return True
    return False
