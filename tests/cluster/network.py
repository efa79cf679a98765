"""A network on loopback that can be cut between any two processes, without privileges.

Each server is known by the address of a proxy, which looks up the process that has connected.
"""

import asyncio
import contextlib
import re
import threading


class Network:
    def __init__(self):
        self.names = {}  # Of the servers, by process id. Any other process is called "client".
        self.cut = set()  # Pairs of sender and receiver. Their bytes wait, as TCP's would.
        self._proxies = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        """Once all who use it have ended."""
        self.cut = set()
        asyncio.run_coroutine_threadsafe(self._drain(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _drain(self):
        for proxy in self._proxies:
            proxy.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        await asyncio.sleep(0)  # Sockets are closed in the turn after their transports.

    def add(self, name, port):
        """Gives the address at which the server on that port is to be known."""
        def serve(reader, writer):
            return self._serve(name, port, reader, writer)

        start = asyncio.start_server(serve, "127.0.0.1", 0)
        proxy = asyncio.run_coroutine_threadsafe(start, self._loop).result()
        self._proxies.append(proxy)
        return f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"

    async def _serve(self, name, port, from_caller, to_caller):
        with contextlib.closing(to_caller), contextlib.suppress(OSError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(to_server):
                caller = await self._owner(to_caller)
                await asyncio.gather(self._carry((caller, name), from_caller, to_server),
                                     self._carry((name, caller), from_server, to_caller))

    async def _owner(self, connection):
        ours, theirs = (connection.get_extra_info(end)[1] for end in ("sockname", "peername"))
        lookup = await asyncio.create_subprocess_exec(
            "ss", "-Htnp", f"sport = :{theirs} and dport = :{ours}", stdout=asyncio.subprocess.PIPE)
        found = re.search(rb"pid=(\d+)", (await lookup.communicate())[0])
        return self.names.get(found and int(found[1]), "client")

    async def _carry(self, way, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while True:
                data = await reader.read(1 << 16)
                while way in self.cut:
                    await asyncio.sleep(0.01)
                if not data:
                    return
                writer.write(data)
                await writer.drain()
