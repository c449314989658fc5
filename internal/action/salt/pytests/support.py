"""Lets the tests import bridge's modules without Salt.

Salt must run only inside the lab, so a mock takes its place here. These tests cover the
modules' own logic, and the lab's tests cover how they fit Salt.
"""

import importlib.util
import os
import pathlib
import sys
import tempfile
import types
import unittest
from unittest import mock

ROOT = pathlib.Path(__file__).resolve().parent.parent
SUBMODULES = """config minion version utils utils.args utils.data utils.functools
utils.hashutils utils.url utils.user"""


class CommandExecutionError(Exception):
    pass


class SaltInvocationError(Exception):
    pass


class Case(unittest.TestCase):
    """Gives each test fresh modules, a job's folder, and a mock of Salt."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = pathlib.Path(scratch.name)
        self.salt = mock.MagicMock()
        self.notes = types.SimpleNamespace(
            report={"warnings": []}, own_config={}, nested=False, state=None
        )
        modules = {f"salt.{name}": mock.MagicMock() for name in SUBMODULES.split()}
        modules["salt.exceptions"] = sys.modules[__name__]
        modules.update(salt=self.salt, bridge_notes=self.notes, yaml=mock.MagicMock())
        for patch in (
            mock.patch.dict(sys.modules, modules),
            mock.patch.dict(os.environ, BRIDGE_JOB=scratch.name),
            mock.patch.object(sys, "path", [str(ROOT / "renderer"), *sys.path]),
        ):
            patch.start()
            self.addCleanup(patch.stop)

    def load(self, path, **values):
        """Imports a file, and then sets some of its globals, as Salt's loader does."""
        spec = importlib.util.spec_from_file_location("loaded", ROOT / path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        vars(module).update(values)
        return module

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)
