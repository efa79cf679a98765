"""The administration calls and backups."""

import io
import subprocess
import tomllib

import pytest

import baton
from support import MIB, ROOT, SERVER, Server, await_figure, holding


def test_the_package_has_the_servers_version(db):
    project = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"]
    assert db.admin.status().server_version == project["version"]


def test_finding_and_cancelling_a_holder(server, db, threads):
    with baton.Client(server.address, label="till 7\né") as till:
        holder = holding(till, "hot")
        waiting = threads.submit(db.add, "hot", 1)
        await_figure(db, "lock_waiters", 1)

        (open,) = db.admin.transactions().oldest
        assert (open.label, open.mode, open.state, open.locks) == (
            "till 7%0A%C3%A9", "serializable", "idle", 1)
        (lock,) = db.admin.locks().locks
        assert (lock.key, lock.holder, lock.queue_length) == (b"hot", open.id, 1)
        assert [waiter.transaction for waiter in lock.waiters] == [0]

        db.admin.cancel(open.id)
        assert waiting.result().value == 1
        with pytest.raises(baton.Aborted):
            holder.commit()
    assert [(key.key, key.waits) for key in db.admin.locks().hottest] == [(b"hot", 1)]
    assert db.admin.waits()["key lock"].waits == 1
    with pytest.raises(baton.InvalidArgument):
        db.admin.cancel(open.id)


def test_a_deferrable_reader_is_listed_as_one(db):
    with db.transaction(read_only=True, deferrable=True) as reader:
        reader.count()
        assert db.admin.transactions().oldest[0].mode == "serializable read only deferrable"


def fill(db):
    for number in range(6):
        last = db.put(f"k{number}", bytes([number]) * MIB, ttl=3600 if number else None)
    return last.version


def test_a_backup_restores(db, tmp_path):
    version = fill(db)
    file, steps = tmp_path / "backup", []
    backup = db.admin.backup(file, progress=steps.append)
    assert (backup.keys, backup.size) == (6, file.stat().st_size) and backup.version >= version
    assert len(steps) > 1 and steps[-1] == backup

    copy = Server(tmp_path / "copy")
    subprocess.run([SERVER, "restore", "--backup", file, "--data-dir", copy.data], check=True)
    with copy, baton.Client(copy.address) as restored:
        assert ([(entry.key, entry.value, entry.expires_at) for entry in restored.scan()]
                == [(entry.key, entry.value, entry.expires_at) for entry in db.scan()])


class Sipping(io.BytesIO):
    def write(self, data):
        return super().write(data[:100_000])


class Taciturn(io.BytesIO):
    def write(self, data):
        super().write(data)


def test_a_backup_can_go_to_an_open_file(db):
    fill(db)
    for file in (io.BytesIO(), Sipping(), Taciturn()):
        assert db.admin.backup(file).size == len(file.getvalue()) > 0


def test_a_failed_backup_leaves_the_earlier_one(db, relay, unlucky, tmp_path):
    fill(db)
    folder = tmp_path / "backups"
    folder.mkdir()
    (file := folder / "backup").write_text("earlier")
    relay.cut_after(3 * MIB)
    with pytest.raises(baton.Unavailable):
        unlucky.admin.backup(file)
    with pytest.raises(baton.InvalidArgument, match="not a regular file"):
        db.admin.backup(folder)
    assert (list(folder.iterdir()), file.read_text()) == ([file], "earlier")
