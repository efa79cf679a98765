"""Undoes what one writer did to a range, such as a bad deploy, and keeps everybody else's work.

The history names the writer of each change, and has the value that the change replaced. A key that
somebody else has written since stays as it is.

Usage: python3 undo.py [ADDRESS]
"""

import itertools
import sys
import time

import baton

PREFIX = "example/undo/price/"
UNDO_COUNT = "example/undo/count"


def undo(db: baton.Client, prefix: str, writer: str, since: baton.When) -> list[bytes]:
    """Undoes the writer's changes in one commit. Returns the keys that it had to leave alone."""
    keys = sorted({event.key for event in db.history(prefix=prefix, writer=writer, after=since)})

    def restore(txn: baton.Transaction) -> list[bytes]:
        # The locks keep other writers out from here to the commit. An `if_version` would not do
        # for a deleted key, which somebody may have created and deleted again.
        txn.start()
        # The history shows only durable commits, and all before this one now are.
        now = db.add(UNDO_COUNT, 1).version
        return [key for key in keys if not restore_key(txn, key, now)]

    def restore_key(txn: baton.Transaction, key: bytes, now: int) -> bool:
        with db.history(key, after=since, until=now) as newest_first:
            # An expiry is nobody's work: it only follows from the write before it.
            writes = (event for event in newest_first if event.kind is not baton.EventKind.EXPIRE)
            own = list(itertools.takewhile(lambda event: event.writer == writer, writes))
        if not own:
            return False
        before = own[-1].previous
        if before is None:
            txn.delete(key)
        elif before.metadata.lease is None:
            delay = max(0, (before.metadata.delayed_until or 0) - time.time())
            txn.put(key, before.value, expires_at=before.expires_at, delay=delay)
        else:
            return False  # The lease may have ended. Only its owner can bring the key back.
        return True

    return db.run(restore, lock_keys=keys).value


def prices(db: baton.Client, at: baton.When | None = None) -> dict[str, int]:
    return {entry.key.decode().removeprefix(PREFIX): int(entry.value)
            for entry in db.scan(prefix=PREFIX, at=at)}


def main() -> None:
    with (baton.Client(*sys.argv[1:2], label="shop") as shop,
          baton.Client(*sys.argv[1:2], label="bad-deploy") as deploy,
          baton.Client(*sys.argv[1:2], label="operator") as operator):
        shop.clear(prefix=PREFIX)
        good = {"apple": 3, "bread": 4, "cheese": 9, "dates": 6, "eggs": 5, "figs": 7}
        start = shop.apply(baton.Operation.put(PREFIX + name, str(price))
                           for name, price in good.items()).version

        for name in ("apple", "apple", "cheese", "dates"):
            deploy.add(PREFIX + name, 100)
        deploy.put(PREFIX + "junk", "0")
        deploy.delete(PREFIX + "bread")
        deploy.delete(PREFIX + "eggs")

        shop.put(PREFIX + "cheese", "10")  # Mended by hand.
        shop.put(PREFIX + "dates", "8")  # Likewise, but then broken again.
        deploy.add(PREFIX + "dates", 100)
        shop.put(PREFIX + "eggs", "5")  # Put back, and then taken off sale for good.
        shop.delete(PREFIX + "eggs")
        shop.put(PREFIX + "figs", "2")  # Nothing to do with the deploy.

        left = undo(operator, PREFIX, "bad-deploy", since=start)
        assert left == [f"{PREFIX}{name}".encode() for name in ("cheese", "eggs")]
        assert prices(shop) == {"apple": 3, "bread": 4, "cheese": 10, "dates": 8, "figs": 2}
        assert prices(shop, at=start) == good
        print(f"the deploy is undone, except for {len(left)} keys that others have written since")


if __name__ == "__main__":
    main()
