"""The optional build that compiles the hot modules with mypyc. pyproject.toml lists them and says how to ask.

It works on a copy. Python prefers a compiled module to the source beside it, so one that was left in a
checkout would hide every later edit.
"""

import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The build's environment lacks most libraries, and `make lint` is where types are checked.
SETUP = """
from mypyc.build import mypycify
from setuptools import setup

arguments = ["--ignore-missing-imports", "--follow-imports=silent", *{modules!r}]
setup(packages=[], ext_modules=mypycify(arguments, opt_level="1", debug_level="0", group_name="ssegate"))
"""


class MypycHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = TemporaryDirectory()
        if version == "editable":
            return
        copy = Path(self._folder.name)
        for package in self.build_config.packages:
            shutil.copytree(Path(self.root, package), copy / package)
        (copy / "setup.py").write_text(SETUP.format(modules=self.config["modules"]))
        subprocess.run(
            [sys.executable, "setup.py", "-q", "build_ext", "--build-lib", "out"], cwd=copy, check=True
        )
        for path in (copy / "out").rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            build_data["force_include"][str(path)] = str(path.relative_to(copy / "out"))
        build_data |= {"pure_python": False, "infer_tag": True}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
