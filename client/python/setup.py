"""Compiles the wire contract into `baton.v1` when the package is built.

`proto` is a link to the repository's own folder, so no copy of the contract can go stale.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

MODULE = """# Generated from {name}.

from .._internal.contract import define

define(globals(), {descriptor_set!r})
"""


class BuildWithMessages(build_py):
    editable_mode: bool

    def run(self) -> None:
        protoc = shutil.which("protoc")
        if protoc is None:
            raise SystemExit("building baton-client needs protoc (Debian: protobuf-compiler)")
        contract = sorted(Path("proto/baton/v1").glob("*.proto"))
        if not contract:
            raise SystemExit("building baton-client needs the repository's proto/ folder")

        super().run()
        root = Path("src" if self.editable_mode else self.build_lib)
        for file in contract:
            with tempfile.TemporaryDirectory() as scratch:
                descriptors = Path(scratch, "descriptors")
                outputs = [f"--descriptor_set_out={descriptors}", f"--pyi_out={root}"]
                subprocess.run([protoc, "-Iproto", *outputs, file], check=True)
                module = MODULE.format(name=file.name, descriptor_set=descriptors.read_bytes())
            (root / f"baton/v1/{file.stem}_pb2.py").write_text(module)
        (root / "baton/v1/__init__.py").touch()


setup(cmdclass={"build_py": BuildWithMessages})
