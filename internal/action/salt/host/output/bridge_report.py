"""Prints salt-call's result and the job's notes, as strict JSON."""

import contextlib
import json
import math
import os
import sys
from collections.abc import Mapping
from typing import Any


def _plain(value: Any) -> Any:
    """Returns a value that JSON can hold. Salt's own outputter fails on bytes."""
    if isinstance(value, Mapping):
        return {str(_plain(k)): _plain(v) for k, v in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def output(data: "Mapping[str, Any]", **_: Any) -> str:
    """Returns the report."""
    report = {"local": data["local"]}
    report.update(sys.modules["bridge_notes"].report)  # see bridge_errors.py
    notes = os.path.join(os.environ["BRIDGE_JOB"], "notes")  # see bridge_job.py
    with contextlib.suppress(FileNotFoundError), open(notes, "rb") as file:
        report["notes"] = [json.loads(line) for line in file]
    return json.dumps(_plain(report), default=str)
