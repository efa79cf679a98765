"""The package installs offline, and works with the checkout gone."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from support import ROOT, python

PROGRAM = """if True:
    import asyncio, importlib.resources, sys
    import baton, baton.aio
    assert baton.__file__.startswith(sys.prefix), baton.__file__
    assert importlib.resources.files(baton).joinpath("py.typed").is_file()
    baton.Client(sys.argv[1]).put("k", "installed")
    print(asyncio.run(baton.aio.Client(sys.argv[1]).get("k")).value.decode())
"""


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def checkout(tmp_path):
    """The working tree's package and contract, in a repository of their own."""
    root = tmp_path / "checkout"
    for folder in ("client/python", "proto"):
        shutil.copytree(ROOT / folder, root / folder, symlinks=True)
    settings = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"], ["clean", "-dfx"]):
        run(*git, *step, cwd=root, env=settings)
    return root


@pytest.fixture
def install_and_use(server, checkout, tmp_path):
    def install_and_use(*what):
        venv.create(tmp_path / "venv", system_site_packages=True)  # Which also lends it pip.
        interpreter = tmp_path / "venv/bin/python"
        pip = (interpreter, "-m", "pip", "--isolated", "--no-cache-dir")
        run(*pip, "install", "--no-index", *what)
        shutil.rmtree(checkout)
        return python("-I", "-c", PROGRAM, server.address, interpreter=interpreter)

    return install_and_use


def test_from_a_wheel(checkout, tmp_path, install_and_use):
    # This builds the wheel from a source archive, so that has to be complete too.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist",
        checkout / "client/python")
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert install_and_use(wheel) == "installed\n"


def test_from_a_git_url(checkout, install_and_use):
    url = f"git+{checkout.as_uri()}#subdirectory=client/python"
    assert install_and_use("--no-build-isolation", url) == "installed\n"


def test_a_newer_protoc_builds_a_package_for_this_protobuf(checkout, tmp_path, monkeypatch,
                                                           install_and_use):
    """Since version 27, protoc's Python output starts by refusing any older protobuf."""
    newer = tmp_path / "bin/protoc"
    newer.parent.mkdir()
    newer.write_text(f"""#!/bin/sh
        {shutil.which("protoc")} "$@" || exit
        for flag; do case $flag in --python_out=*)
            sed -i '1i raise ImportError("too old")' "${{flag#*=}}"/baton/v1/*_pb2.py
        esac; done
    """)
    newer.chmod(0o755)
    monkeypatch.setenv("PATH", str(newer.parent), prepend=os.pathsep)
    assert install_and_use("--no-build-isolation", checkout / "client/python") == "installed\n"


def test_a_build_without_protoc_says_so(checkout):
    build = subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--wheel"], text=True,
                           cwd=checkout / "client/python", env={"PATH": ""}, capture_output=True)
    assert build.returncode != 0 and "needs protoc" in build.stderr
