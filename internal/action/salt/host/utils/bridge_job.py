"""Reads what the bastion has sent to this job, and keeps notes for its report."""

import contextlib
import json
import os
from typing import Any

import bridge_data  # Salt puts this folder on the path while it loads a module


def path(name: str) -> str:
    """Returns the place of one of the job's files."""
    return os.path.join(os.environ["BRIDGE_JOB"], name)


def loads(text: str) -> Any:
    """Returns the value that a text from the bastion holds."""
    return json.loads(text, object_pairs_hook=bridge_data.decode)


def note(change: "dict[str, Any]") -> None:
    """Adds a note, as host_notes.go reads it, to the report."""
    line = json.dumps(bridge_data.encode(change), default=str) + "\n"
    with open(path("notes"), "ab", buffering=0) as file:
        file.write(line.encode())  # in one piece, since states can run in parallel


def notes() -> "list[Any]":
    """Returns the notes so far."""
    with contextlib.suppress(FileNotFoundError), open(path("notes"), "rb") as file:
        return [loads(line.decode()) for line in file]
    return []
