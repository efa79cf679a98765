"""Looking into a running server, compacting its history, and backing it up."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import BinaryIO

from google.protobuf.message import Message

from .. import reports
from .._internal import arguments
from .._internal.session import Session
from .._internal.staged_file import StagedFile
from .._internal.stream import M, Stream
from ..types import Duration
from ..v1 import admin_pb2 as pb


class Admin:
    """A client's `admin`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def status(self, *, timeout: Duration | None = None) -> reports.Status:
        """The server's version and figures."""
        answer = await self._call("Status", pb.StatusRequest(), pb.StatusResponse, timeout)
        return reports.Status(answer.server_version, {f.name: f.value for f in answer.figures})

    async def locks(self, *, timeout: Duration | None = None) -> reports.Locks:
        """Who holds and who waits for what, and the keys waited for most."""
        answer = await self._call("Locks", pb.LocksRequest(), pb.LocksResponse, timeout)
        return reports.Locks(
            tuple(_lock(lock) for lock in answer.locks),
            tuple(reports.HotKey(k.key, k.waits, k.waited_us / 1e6) for k in answer.hottest),
        )

    async def transactions(self, *, timeout: Duration | None = None) -> reports.Transactions:
        """The open transactions of all clients."""
        request = pb.TransactionsRequest()
        answer = await self._call("Transactions", request, pb.TransactionsResponse, timeout)
        return reports.Transactions(tuple(map(_transaction, answer.transactions)), answer.total)

    async def waits(self, *, timeout: Duration | None = None) -> dict[str, reports.Wait]:
        """Totals for each kind of wait since the server started."""
        answer = await self._call("Waits", pb.WaitsRequest(), pb.WaitsResponse, timeout)
        return {w.kind: reports.Wait(w.calls, w.waits, w.waited_us / 1e6) for w in answer.waits}

    async def cancel(self, transaction: int, *, timeout: Duration | None = None) -> None:
        """Rolls back the transaction that has this id in the listings."""
        request = pb.CancelRequest(transaction=arguments.unsigned("transaction", transaction))
        await self._call("Cancel", request, pb.CancelResponse, timeout)

    async def compact(self, version: int, *, timeout: Duration | None = None) -> int:
        """Drops the history before a version, and returns the oldest that can still be read.

        By then no file of the data directory holds what had been overwritten or deleted at that
        version. That can take long.
        """
        request = pb.CompactRequest(version=arguments.unsigned("version", version))
        return (await self._call("Compact", request, pb.CompactResponse, timeout)).floor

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
        with closing(Stream(session, "Admin/Backup", pb.BackupRequest(), pb.BackupChunk)) as stream:
            while (chunk := await stream.read(session.deadline(timeout))) is not None:
                await session.waiter.offload(partial(_write_all, file, chunk.data))
                size = so_far.size + len(chunk.data)
                so_far = reports.Backup(chunk.version, chunk.keys, chunk.keys_total, size)
                if progress is not None:
                    progress(so_far)
        return so_far

    async def _call(
        self, name: str, request: Message, kind: type[M], timeout: Duration | None
    ) -> M:
        deadline = self._session.deadline(timeout)
        with closing(Stream(self._session, f"Admin/{name}", request, kind)) as stream:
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
