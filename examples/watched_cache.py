"""A local copy of a range that is always one committed state of it, and soon the newest.

Money moves between accounts while a cache follows them. Its total never varies, because a scan
gives the version to watch from and a watch delivers whole transactions.

Usage: python3 watched_cache.py [ADDRESS]
"""

import asyncio
import random
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing

import baton
import baton.aio
from baton import Operation

PREFIX = "example/cache/"
ACCOUNTS = [f"{PREFIX}{number}" for number in range(10)]


async def follow(db: baton.aio.Client, prefix: str) -> AsyncGenerator[dict[bytes, bytes], None]:
    """Yields the cache once it is filled, and again after each transaction that changes it."""
    while True:
        scan = await db.scan(prefix=prefix)
        cache = {entry.key: entry.value async for entry in scan}
        yield cache
        try:
            async with await db.watch(prefix=prefix, after=scan.version) as watch:
                async for change in watch:  # It outlasts lost connections by itself.
                    for event in change.events:
                        if event.value is None:  # Deleted or expired.
                            cache.pop(event.key, None)
                        else:
                            cache[event.key] = event.value
                    yield cache
        except baton.HistoryGone:
            continue  # It was away for longer than the server remembers.


async def move_money(db: baton.aio.Client) -> None:
    for _ in range(200):
        source, target = random.sample(ACCOUNTS, 2)
        amount = random.randint(1, 50)
        await db.apply([Operation.add(source, -amount), Operation.add(target, amount)])
    await db.put(f"{PREFIX}done", "0")


async def main() -> None:
    async with baton.aio.Client(*sys.argv[1:2]) as db:
        await db.clear(prefix=PREFIX)
        await db.apply(Operation.put(account, "100") for account in ACCOUNTS)
        moving = asyncio.create_task(move_money(db))

        states = 0
        async with aclosing(follow(db, PREFIX)) as caches:
            async for cache in caches:
                states += 1
                assert sum(map(int, cache.values())) == 100 * len(ACCOUNTS)
                if f"{PREFIX}done".encode() in cache:
                    break
        await moving

        assert cache == {entry.key: entry.value async for entry in await db.scan(prefix=PREFIX)}
        print(f"the total held in all {states} states, and the cache now equals the server")


if __name__ == "__main__":
    asyncio.run(main())
