"""Each example checks its own invariant, and exits with an error if that breaks."""

import shutil
import subprocess

from support import ROOT, python

EXAMPLES = ROOT / "examples"


def test_rate_limiter(server, importable):
    assert "of 50 calls were admitted" in python(EXAMPLES / "rate_limiter.py", server.address)


def test_watched_cache(server, importable):
    assert "the total held" in python(EXAMPLES / "watched_cache.py", server.address)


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
