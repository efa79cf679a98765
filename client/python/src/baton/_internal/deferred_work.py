"""Finds work that Python has put off, which a commit would silently leave out."""

import asyncio
import concurrent.futures
import functools
import inspect
import itertools
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncContextDecorator, ContextDecorator
from types import AsyncGeneratorType, GeneratorType
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# The last two are what `contextmanager` and its asynchronous twin make of a generator.
_LAZY = (GeneratorType, AsyncGeneratorType, map, filter, itertools.starmap, ContextDecorator,
         AsyncContextDecorator)


def finished(value: T, if_awaitable: str) -> T:
    """Passes on what the function of a `run` returned, unless that has yet to do its work."""
    if isinstance(value, _LAZY):
        raise TypeError(f"the function returned a {type(value).__name__}, which would run only "
                        "after the commit; do the work in the function, and return a list")
    if isinstance(value, (asyncio.Future, concurrent.futures.Future)):
        if not value.done():
            raise TypeError("the function returned a future that is not done; wait for it there")
    elif inspect.isawaitable(value):
        if inspect.iscoroutine(value):
            value.close()
        raise TypeError(if_awaitable)
    return value


async def await_finished(call: Awaitable[T]) -> T:
    """The same for asyncio, given what calling the function returned."""
    if not inspect.isawaitable(call):
        raise TypeError("baton.aio.Client needs an async function without `yield`, and this one "
                        f"returned a {type(call).__name__}")
    value: T = await call
    return finished(value, "the function returned a call that it did not await")


def must_be_awaited(
    write: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """For a transaction's method. Between its call and its start, the commit is refused."""
    @functools.wraps(write)
    async def start(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        self._state.unstarted_writes -= 1
        return await write(self, *args, **kwargs)

    @functools.wraps(write)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        self._state.unstarted_writes += 1
        return start(self, *args, **kwargs)

    return call
