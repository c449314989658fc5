"""Adds old and new values to the results of the states that report only one, or neither."""

import contextlib
import os
from typing import Any

import bridge_hooks as hooks

DESCRIBED_BY = {"file": "file.stats", "user": "user.info", "group": "group.info"}
OF_ACCOUNTS = ("uid", "gid", "home", "shell", "groups", "members")


def _describe(state: Any, low: Any) -> Any:
    """Returns what a state manages as it is now, which is empty if there is no such thing."""
    with contextlib.suppress(Exception):
        if low["fun"] == "symlink":
            return {"target": os.readlink(low["name"])}
        return state.functions[DESCRIBED_BY[low["state"]]](low["name"])
    return {}


def _new_values(low: Any, before: Any, result: Any) -> Any:
    changes = result.get("changes") or {}
    if low["fun"] == "symlink" and low["name"] in changes.values():
        return {"target": low["target"]}
    if low["state"] == "file" or result["result"] is not None:
        return changes
    # A dry run of an account has only a comment, with a line for each value that differs.
    if not before:
        return {key: low[key] for key in OF_ACCOUNTS if key in low}
    lines = result["comment"].splitlines()[1:]
    return dict(line.split(": ", 1) for line in lines if ": " in line)


def _paired(name: str, before: Any, new: Any) -> Any:
    paired = dict(new)
    for key, value in new.items():
        if key == name and isinstance(value, dict):  # as file.directory has it
            paired[key] = _paired("", before, value)
        elif key in before and before[key] != value:
            paired[key] = {"old": before[key], "new": value}
    return paired


def _noting(call: Any) -> Any:
    def note(state: Any, low: Any, *args: Any, **kwargs: Any) -> Any:
        if low.get("state") not in DESCRIBED_BY:
            return call(state, low, *args, **kwargs)
        before = _describe(state, low)
        result = call(state, low, *args, **kwargs)
        with contextlib.suppress(Exception):  # the bastion then shows its changes
            result["__values__"] = _paired(
                low["name"], before, _new_values(low, before, result)
            )
        return result

    return note


def watch() -> None:
    """Attaches the hook."""
    hooks.wrap("salt.state.State.call", _noting)
