"""Prints the figures of docs/python.md. CTest does not run it, and it asserts no speed.

Usage: /usr/bin/python3 tests/client/python/measure.py
"""

import asyncio
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import conftest  # noqa: F401  It makes the package importable.
import baton
import baton.aio
from support import Server

SECONDS = 2
KEYS = 100_000
VALUE = bytes(100)


def report(name, work):
    """`work` goes on until the time that it is given, and returns how much it did."""
    start = time.monotonic()
    done = work(start + SECONDS)
    print(f"{name:<44}{done / (time.monotonic() - start):>10,.0f} a second")


def on_threads(count, call):
    def repeat(end):
        done = 0
        while time.monotonic() < end:
            done += call()
        return done

    def work(end):
        with ThreadPoolExecutor(count) as threads:
            return sum(threads.map(repeat, [end] * count))

    return work


def on_tasks(count, address, call):
    async def repeat(db, end):
        done = 0
        while time.monotonic() < end:
            await call(db)
            done += 1
        return done

    async def work(end):
        async with baton.aio.Client(address) as db:
            return sum(await asyncio.gather(*(repeat(db, end) for _ in range(count))))

    return lambda end: asyncio.run(work(end))


def measure(db, address):
    def load():
        with db.transaction() as txn:
            for number in range(KEYS):
                txn.put(b"k%06d" % number, VALUE)
        return KEYS

    async def increment(txn):
        await txn.put("hot", b"%d" % (int((await txn.get("hot")).value) + 1))

    db.put("hot", "0")
    report("puts in one transaction", on_threads(1, load))
    report("scanned entries", on_threads(1, lambda: sum(1 for _ in db.scan())))
    for count in (1, 64):
        report(f"gets, threads: {count}", on_threads(count, lambda: bool(db.get("k000001"))))
    for count in (1, 256):
        report(f"gets, tasks: {count}", on_tasks(count, address, lambda db: db.get("k000001")))
    report("adds to one key, tasks: 256", on_tasks(256, address, lambda db: db.add("n", 1)))
    report("runs that get and put one key, tasks: 64",
           on_tasks(64, address, lambda db: db.run(increment)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "server") as server:
        with baton.Client(server.address) as client:
            measure(client, server.address)
