"""Reads what the bastion has sent to this job, and keeps notes for its report."""

import contextlib
import json
import os
import subprocess
from typing import Any

import bridge_data  # Salt puts this folder on the path while it loads a module
from salt.exceptions import CommandExecutionError

_answers: "dict[str, str]" = {}


def path(name: str) -> str:
    """Returns the place of one of the job's files."""
    return os.path.join(os.environ["BRIDGE_JOB"], name)


def loads(text: str) -> Any:
    """Returns the value that a text from the bastion holds."""
    return json.loads(text, object_pairs_hook=bridge_data.decode)


def ask(question: "dict[str, Any]") -> Any:
    """Returns the bastion's answer to a question."""
    line = json.dumps(question, default=list)
    if line not in _answers:
        # The question may hold a secret, so it stays out of the command line.
        command = ["sh", "-c", 'set -- "$(cat)"; . "$0"', path("ask")]
        done = subprocess.run(
            command, input=line, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise CommandExecutionError((done.stdout + done.stderr).strip())
        _answers[line] = done.stdout
    return loads(_answers[line])


def minion_list() -> "dict[str, list[str]]":
    """Stands in for minion.list, which reads the folders of a master's keys."""
    return bridge_data.key_folders(ask({"minions": True})["names"])


def note(change: "dict[str, Any]") -> None:
    """Adds a note, as outcome.go describes it, to the report."""
    line = json.dumps(bridge_data.encode(change), default=str) + "\n"
    with open(path("notes"), "ab", buffering=0) as file:
        file.write(line.encode())  # in one piece, since states can run in parallel


def notes() -> "list[Any]":
    """Returns the notes so far."""
    with contextlib.suppress(FileNotFoundError), open(path("notes"), "rb") as file:
        return [loads(line.decode()) for line in file]
    return []
