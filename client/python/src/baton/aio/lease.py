"""A lease that renews itself."""

from typing import Self

from .._internal import process
from .._internal.lease_keeper import LeaseKeeper
from .._internal.waiting import deadline_after
from ..types import Duration


class Lease:
    """Renewed in the background every third of its `ttl`, also through a server's restart.

    The end of its `with` block revokes it, and so does dropping it or closing the client. Any
    thread or task may use it.
    """

    def __init__(self, keeper: LeaseKeeper) -> None:
        self._keeper = keeper

    def __del__(self) -> None:
        self._keeper.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None or issubclass(kind, Exception):
            await self.revoke()
        else:
            self._keeper.stop()  # Whoever cancelled it does not want to wait.

    @property
    def id(self) -> int:
        """For the `lease` of a put."""
        return self._keeper.lease.id

    @property
    def ttl(self) -> float:
        return self._keeper.lease.ttl

    @property
    def alive(self) -> bool:
        """Whether it was renewed within the last `ttl`, and is not known to have ended.

        It is false while the server has been away for longer, and may then turn true again.
        """
        return self._keeper.alive

    async def wait_ended(self, *, timeout: Duration | None = None) -> bool:
        """Waits until `revoke` is called or a renewal finds it gone. Returns False on timeout."""
        if obstacle := process.obstacle():
            raise obstacle
        return await self._keeper.session.waiter.wait(self._keeper.ended, deadline_after(timeout))

    async def revoke(self, *, timeout: Duration | None = None) -> None:
        """Ends it and deletes its keys. Never fails: if the server is away, the lease runs out."""
        await self._keeper.revoke(self._keeper.session.deadline(timeout))
