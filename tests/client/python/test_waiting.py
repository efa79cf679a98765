"""One connection's requests that wait for locks do not keep the holders from being heard."""

import asyncio

import pytest

import baton.aio
from baton import Locking
from support import Server


# The first fits in the connection's share of memory, and the second has to be sent again.
@pytest.mark.parametrize("size", [20_000, 200_000])
def test_puts_and_locking_transactions_on_one_key_all_finish(tmp_path, size):
    value = b"v" * size

    async def rewrite(txn):
        await txn.get("hot", locking=Locking.WAIT)
        await txn.put("hot", value)
        await txn.add("runs", 1)

    async def main(address):
        async with baton.aio.Client(address) as client:
            holder = client.transaction(lock_keys=["hot"])
            await holder.start()
            calls = [
                asyncio.ensure_future(client.put("hot", value) if i % 10 else client.run(rewrite))
                for i in range(1000)
            ]
            await asyncio.sleep(0)
            assert await client.get("other") is None
            assert not any(call.done() for call in calls)
            await holder.commit()
            await asyncio.gather(*calls)
            assert (await client.get("runs")).value == b"100"

    with Server(tmp_path / "server", "--max-memory", "256MiB", "--lock-timeout", "1h") as server:
        asyncio.run(main(server.address))
