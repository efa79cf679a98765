"""Looking into a running server, compacting its history, backing it up, and changing a cluster."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import BinaryIO

from google.protobuf.message import Message

from .. import reports
from .._internal import arguments
from .._internal.nodes import Route, Target
from .._internal.session import Session
from .._internal.staged_file import StagedFile
from .._internal.stream import M, Stream, open_stream
from ..errors import DeadlineExceeded, Error, OutcomeUnknown, Unavailable
from ..types import Duration
from ..v1 import admin_pb2 as pb
from ..v1 import baton_pb2

# A report on a node is wanted most when there is no leader, so it waits for only one election.
_SEARCH_SECONDS_MAX = 2.0


class Admin:
    """A client's `admin`.

    `status`, `locks`, `transactions`, `waits` and `cancel` are about one node. That is the client's
    address if it has only one. With a list it is the leader or, without one, any node that answers.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    async def status(self, *, timeout: Duration | None = None) -> reports.Status:
        """The server's version and figures."""
        answer = await self._report("Status", pb.StatusRequest(), pb.StatusResponse, timeout)
        return reports.Status(answer.server_version, {f.name: f.value for f in answer.figures})

    async def locks(self, *, timeout: Duration | None = None) -> reports.Locks:
        """Who holds and who waits for what, and the keys waited for most."""
        answer = await self._report("Locks", pb.LocksRequest(), pb.LocksResponse, timeout)
        return reports.Locks(
            tuple(_lock(lock) for lock in answer.locks),
            tuple(reports.HotKey(k.key, k.waits, k.waited_us / 1e6) for k in answer.hottest),
        )

    async def transactions(self, *, timeout: Duration | None = None) -> reports.Transactions:
        """The open transactions of all clients."""
        request = pb.TransactionsRequest()
        answer = await self._report("Transactions", request, pb.TransactionsResponse, timeout)
        return reports.Transactions(tuple(map(_transaction, answer.transactions)), answer.total)

    async def waits(self, *, timeout: Duration | None = None) -> dict[str, reports.Wait]:
        """Totals for each kind of wait since the server started."""
        answer = await self._report("Waits", pb.WaitsRequest(), pb.WaitsResponse, timeout)
        return {w.kind: reports.Wait(w.calls, w.waits, w.waited_us / 1e6) for w in answer.waits}

    async def cancel(self, transaction: int, *, timeout: Duration | None = None) -> None:
        """Rolls back the transaction that has this id in the listings."""
        request = pb.CancelRequest(transaction=arguments.unsigned("transaction", transaction))
        deadline = self._session.deadline(timeout)
        # Never on another node or after a restart, where the id would name another transaction.
        node = self._sole_node() or await self._find_leader(deadline)
        await self._call_once(node, "Cancel", request, pb.CancelResponse, deadline)

    async def compact(self, version: int, *, timeout: Duration | None = None) -> int:
        """Drops the history before a version, and returns the oldest that can still be read.

        By then no file of the data directory holds what had been overwritten or deleted at that
        version. That can take long.
        """
        request = pb.CompactRequest(version=arguments.unsigned("version", version))
        deadline = self._session.deadline(timeout)
        return (await self._call("Compact", request, pb.CompactResponse, deadline)).floor

    async def cluster(self, *, timeout: Duration | None = None) -> reports.Cluster:
        """The members as the leader sees them or, without one, as any node does."""
        return await self._describe_cluster(self._session.deadline(timeout))

    async def add_member(
        self, name: str, address: str, *, timeout: Duration | None = None
    ) -> reports.Cluster:
        """Makes a place for a node that starts with --join. It is a standby until caught up."""
        request = pb.AddMemberRequest(name=name, address=address)
        return await self._change_cluster("AddMember", request, timeout)

    async def remove_member(self, name: str, *, timeout: Duration | None = None) -> reports.Cluster:
        """Refuses a member without which too few would be answering. A leader hands over first."""
        request = pb.RemoveMemberRequest(name=name)
        return await self._change_cluster("RemoveMember", request, timeout)

    async def transfer_leadership(
        self, name: str, *, timeout: Duration | None = None
    ) -> reports.Cluster:
        """Returns once that member leads."""
        request = pb.TransferLeadershipRequest(name=name)
        return await self._change_cluster("TransferLeadership", request, timeout)

    async def backup(
        self,
        file: str | os.PathLike[str] | BinaryIO,
        *,
        progress: Callable[[reports.Backup], object] | None = None,
        timeout: Duration | None = None,
    ) -> reports.Backup:
        """Writes all data as of one version, for `baton-server restore`.

        A path is replaced only by a whole, synced backup. An open file holds a whole one only if
        this returns. `progress` is called after each chunk, and `timeout` is for each.
        """
        if not isinstance(file, (str, os.PathLike)):
            return await self._copy_backup(file, progress, timeout)
        with closing(StagedFile(file)) as staged:
            backup = await self._copy_backup(staged.file, progress, timeout)
            await self._session.waiter.offload(staged.publish)
        return backup

    async def _copy_backup(
        self,
        file: BinaryIO,
        progress: Callable[[reports.Backup], object] | None,
        timeout: Duration | None,
    ) -> reports.Backup:
        session = self._session
        so_far = reports.Backup(0, 0, 0, 0)
        stream = await open_stream(session, "Admin/Backup", pb.BackupRequest(), pb.BackupChunk,
                                   session.deadline(timeout))
        with closing(stream):
            while (chunk := await stream.read(session.deadline(timeout))) is not None:
                await session.waiter.offload(partial(_write_all, file, chunk.data))
                size = so_far.size + len(chunk.data)
                so_far = reports.Backup(chunk.version, chunk.keys, chunk.keys_total, size)
                if progress is not None:
                    progress(so_far)
        return so_far

    async def _describe_cluster(self, deadline: float) -> reports.Cluster:
        request = pb.ClusterRequest()
        return _cluster(await self._call("Cluster", request, pb.ClusterResponse, deadline))

    async def _change_cluster(
        self, name: str, request: Message, timeout: Duration | None
    ) -> reports.Cluster:
        deadline = self._session.deadline(timeout)
        await self._describe_cluster(deadline)  # To find a node that is up. A change is sent once.
        stream = Stream(self._session, f"Admin/{name}", request, pb.ClusterResponse)
        with closing(stream):
            try:
                return _cluster(await stream.read_first(deadline))
            except Unavailable as error:
                if stream.refused and not isinstance(error, DeadlineExceeded):
                    raise
                raise OutcomeUnknown(f"the change was sent and no answer came: {error}") from None

    async def _report(
        self, name: str, request: Message, kind: type[M], timeout: Duration | None
    ) -> M:
        deadline = self._session.deadline(timeout)
        if node := self._sole_node():
            return await self._call(name, request, kind, deadline, node)
        now = time.monotonic()
        with suppress(Error):
            node = await self._find_leader(now + min(_SEARCH_SECONDS_MAX, (deadline - now) / 2))
            return await self._call_once(node, name, request, kind, deadline)
        return await self._call(name, request, kind, deadline)

    def _sole_node(self) -> Target | None:
        first, *others = self._session.endpoint.nodes.given
        return None if others else Target(first, Route.ANY)

    async def _find_leader(self, deadline: float) -> Target:
        await self._session.ask(baton_pb2.Request(ping=baton_pb2.Empty()), deadline, patient=False)
        return Target(self._session.endpoint.nodes.target(Route.LEADER).address, Route.ANY)

    async def _call_once(
        self, node: Target, name: str, request: Message, kind: type[M], deadline: float
    ) -> M:
        with closing(Stream(self._session, f"Admin/{name}", request, kind, node)) as stream:
            return await stream.read_first(deadline)

    async def _call(
        self,
        name: str,
        request: Message,
        kind: type[M],
        deadline: float,
        route: Route | Target = Route.ANY,
    ) -> M:
        stream = await open_stream(self._session, f"Admin/{name}", request, kind, deadline, route)
        with closing(stream):
            return await stream.read_first(deadline)


def _write_all(file: BinaryIO, data: bytes) -> None:
    # An unbuffered file may take only a part, and some file-like objects do not tell.
    while data and (taken := file.write(data)) is not None:
        data = data[taken:]


def _lock(lock: pb.Lock) -> reports.Lock:
    waiters = tuple(reports.LockWaiter(w.transaction, w.waited_ms / 1e3) for w in lock.waiters)
    return reports.Lock(lock.key, lock.is_idempotency_id, lock.holder, lock.holder_age_ms / 1e3,
                        lock.queue_length, waiters)


def _transaction(open: pb.OpenTransaction) -> reports.OpenTransaction:
    return reports.OpenTransaction(open.id, open.peer, open.client.decode(errors="replace"),
                                   open.mode, open.state, open.age_ms / 1e3, open.idle_ms / 1e3,
                                   open.locks, open.principal)


def _cluster(answer: pb.ClusterResponse) -> reports.Cluster:
    members = (reports.Member(m.name, m.address, m.role, m.position, m.answering)
               for m in answer.members)
    return reports.Cluster(answer.leader or None, answer.term, tuple(members))
