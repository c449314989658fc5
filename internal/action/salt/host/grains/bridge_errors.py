"""Collects the errors that Salt logs and goes on from.

Salt loads each module many times, so what bridge's modules share is kept in one
of their own, bridge_notes. Its `report` is added to the call's report.
"""

import logging
import os
import sys
import types
from typing import Any

MAX_LOGGED = 10
# Errors from these files are left out. A command that fails is judged by whoever ran
# it, and a template that fails shows in the result.
ORDINARY = ("/cmdmod.py", "/salt/template.py")


class _Errors(logging.Handler):
    def __init__(self, notes: Any) -> None:
        super().__init__(logging.ERROR)
        self.notes = notes

    def emit(self, record: logging.LogRecord) -> None:
        if record.pathname.endswith(ORDINARY) or record.funcName == "format_log":
            return
        self.notes.errors.append(record)
        if len(self.notes.report["logged"]) < MAX_LOGGED:
            self.notes.report["logged"].append(record.getMessage())


def __virtual__() -> bool:
    if "bridge_notes" not in sys.modules:
        notes: Any = types.ModuleType("bridge_notes")
        notes.errors, notes.report = [], {"logged": [], "warnings": []}
        notes.own_config = {}  # bridge_minion_view.py reads it from the host
        # Salt is nested if the job's own Salt has started it, such as through cmd.run.
        notes.nested = "BRIDGE_IN_SALT" in os.environ
        os.environ["BRIDGE_IN_SALT"] = "1"
        sys.modules["bridge_notes"] = notes
        logging.root.addHandler(_Errors(notes))
        logging.root.setLevel(min(logging.root.level, logging.ERROR))
    return True
