"""Each example checks its own invariant, and exits with an error if that breaks."""

import runpy
import shutil
import subprocess

import baton
from support import ROOT, contents, eventually, python

EXAMPLES = ROOT / "examples"


def test_rate_limiter(server, importable):
    assert "of 50 calls were admitted" in python(EXAMPLES / "rate_limiter.py", server.address)


def test_watched_cache(server, importable):
    assert "the total held" in python(EXAMPLES / "watched_cache.py", server.address)


def test_scheduler(server, importable):
    assert python(EXAMPLES / "scheduler.py", server.address) == (
        "3 leaders scheduled 12 ticks once each, and 2 late writes were fenced off\n")


def test_undo(server, importable):
    for _ in range(2):  # The second run meets the history of the first.
        assert "except for 2 keys" in python(EXAMPLES / "undo.py", server.address)


def test_undo_respects_lifetimes_and_leases(server, db):
    undo = runpy.run_path(EXAMPLES / "undo.py")["undo"]
    db.put("p/lasting", "good", ttl=3600)
    db.put("p/leased", "good", lease=db.grant_lease(3600).id)
    since = db.put("p/shortened", "good").version
    expires_at = db.get("p/lasting").expires_at
    with baton.Client(server.address, label="bad") as bad:
        db.put("p/overdue", "good", ttl=0.5)
        for key in ("p/overdue", "p/lasting", "p/leased"):
            bad.put(key, "bad")
        bad.expire("p/shortened", 0.5)
    eventually(lambda: db.get("p/shortened") is None)

    assert undo(db, "p/", "bad", since) == [b"p/leased"]
    eventually(lambda: db.get("p/overdue") is None)
    assert contents(db, prefix="p/") == {
        "p/lasting": "good", "p/leased": "bad", "p/shortened": "good"}
    assert db.get("p/lasting").expires_at == expires_at


def test_stock_stubs(server, tmp_path, monkeypatch):
    stubs = tmp_path / "stubs"
    (stubs / "baton").mkdir(parents=True)
    (stubs / "baton/__init__.py").touch()
    subprocess.run([
        "protoc", "-Iproto", f"--python_out={stubs}", f"--grpc_out={stubs}",
        f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}",
        "proto/baton/v1/baton.proto",
    ], cwd=ROOT, check=True)
    monkeypatch.setenv("PYTHONPATH", str(stubs))
    assert "100 increments" in python(EXAMPLES / "stock_stubs.py", server.address)
