"""A scheduler on several nodes, of which only the elected leader schedules.

Each tick becomes a delayed job for a worker. The first leaders lose their leases without noticing,
as a paused process would, and try to go on. Still no tick is scheduled twice or left out, because
`Lock.run` commits only while its leader leads.

Usage: python3 scheduler.py [ADDRESS]
"""

import asyncio
import sys
from functools import partial

import baton
import baton.aio

PREFIX = "example/scheduler/"
ELECTION = f"{PREFIX}leader"
TICKS = 12
NODES = 3


async def schedule_next(txn: baton.aio.Transaction, term: int) -> int:
    """Returns how many ticks have been scheduled, by all leaders together."""
    counter = await txn.get(f"{PREFIX}ticks")
    ticks = int(counter.value) if counter else 0
    if ticks < TICKS:
        ticks += 1
        await txn.put(f"{PREFIX}ticks", str(ticks))
        await txn.put(f"{PREFIX}job/", f"{ticks} {term}", append_version=True, delay=0.05)
    return ticks


async def node(name: str) -> int:
    """Leads for one term. Returns how many of its writes were fenced off."""
    async with baton.aio.Client(*sys.argv[1:2], label=name) as db:
        async with await db.campaign(ELECTION, name, ttl=30) as leadership:
            assert await db.leader(ELECTION) == baton.Leader(name.encode(), leadership.version)
            step = partial(schedule_next, term=leadership.version)
            try:
                while (ticks := (await leadership.run(step)).value) < TICKS:
                    if ticks % (TICKS // NODES) == 0:
                        await db.revoke_lease(leadership.lease.id)  # In place of a long pause.
            except baton.ConditionFailed:
                return 1  # A real node would campaign again.
    return 0


async def work(db: baton.aio.Client) -> list[tuple[int, ...]]:
    """Takes the jobs as they fall due. Returns the tick and the term of each."""
    async def take(txn: baton.aio.Transaction) -> list[tuple[int, ...]]:
        due = await txn.scan(prefix=f"{PREFIX}job/", locking=baton.Locking.SKIP_LOCKED, wait=5)
        jobs = [job async for job in due]
        for job in jobs:
            await txn.delete(job.key)
        return [tuple(map(int, job.value.split())) for job in jobs]

    done: list[tuple[int, ...]] = []
    while len(done) < TICKS:
        done += (await db.run(take)).value
    return done


async def main() -> None:
    async with baton.aio.Client(*sys.argv[1:2]) as db:
        await db.clear(prefix=PREFIX)
        nodes = asyncio.gather(*(node(f"node-{number}") for number in range(NODES)))
        done, fenced = await asyncio.gather(work(db), nodes)

        ticks, terms = zip(*sorted(done))
        assert ticks == tuple(range(1, TICKS + 1)) and await db.count(prefix=f"{PREFIX}job/") == 0
        assert list(terms) == sorted(terms)  # No leader wrote after its successor.
        assert await db.leader(ELECTION) is None
        print(f"{len(set(terms))} leaders scheduled {TICKS} ticks once each, "
              f"and {sum(fenced)} late writes were fenced off")


if __name__ == "__main__":
    asyncio.run(main())
