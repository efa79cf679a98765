"""A slower network on loopback, without privileges."""

import asyncio
import contextlib
import selectors
import threading
from collections.abc import Iterator

_CHUNK_BYTES = 1 << 18
_CHUNKS_MAX = 1024  # On their way in one direction. Beyond that, the sender waits.


async def _carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Goes on reading while earlier bytes wait, so that the delay does not limit the bandwidth."""
    clock = asyncio.get_running_loop().time
    waiting: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_CHUNKS_MAX)

    async def receive() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(_CHUNK_BYTES):
                await waiting.put((clock() + delay, data))
        await waiting.put((0, b""))

    receiver = asyncio.create_task(receive())
    try:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while (chunk := await waiting.get())[1]:
                if (early := chunk[0] - clock()) > 0:
                    await asyncio.sleep(early)
                writer.write(chunk[1])
                await writer.drain()
    finally:
        receiver.cancel()


async def _close(server: asyncio.Server) -> None:
    server.close()
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@contextlib.contextmanager
def relay(port: int, delay: float) -> Iterator[int]:
    """A port that leads to `port`, and holds every byte for `delay` seconds in each direction."""
    async def serve(from_caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_caller), contextlib.suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(_carry(from_caller, to_server, delay),
                                 _carry(from_server, to_caller, delay))

    # epoll would round every wait up to a whole millisecond.
    with contextlib.closing(asyncio.SelectorEventLoop(selectors.SelectSelector())) as loop:
        server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.run_until_complete(_close(server))
