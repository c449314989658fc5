"""Salt's mine, with the bastion in the master's place.

The entries that the host sends go back with its report. Each mine.get is a question
to the bastion.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import bridge_hooks as hooks
import salt
from salt.utils.functools import namespaced_function

# Salt fills these.
__salt__: Any = None
__utils__: Any = None


def _borrow(name: str) -> Any:
    """Returns a function of Salt's mine that calls this module's in place of its own."""
    function = hooks.find(f"salt.modules.mine.{name}")
    return function and namespaced_function(function, globals())


_update = _borrow("update")
_send = _borrow("send")
_valid = _borrow("valid")
_mine_function_available = _borrow("_mine_function_available")
get_docker = _borrow("get_docker")
# These two are replaced below.
hooks.find("salt.modules.mine._mine_store")
hooks.find("salt.utils.mine.parse_function_definition")


def _mine_store(mine_data: "dict[str, Any]", clear: bool = False) -> bool:
    """Stands in for the function with which Salt's update and send store entries."""
    entries = {}
    for name, value in mine_data.items():
        entry = {"value": value}
        if isinstance(value, dict) and salt.utils.mine.MINE_ITEM_ACL_ID in value:
            entry = {key: value.get(key) for key in ("allow_tgt", "allow_tgt_type")}
            entry["value"] = value[salt.utils.mine.MINE_ITEM_ACL_DATA]
        entries[str(name)] = entry
    __utils__["bridge_job.note"]({"clear": bool(clear), "set": entries})
    return True


@contextlib.contextmanager
def _as_on_a_minion() -> "Iterator[None]":
    """Keeps pillar.items from publishing secrets, and Salt from changing definitions.

    Salt takes allow_tgt out of a definition as it reads it, so a second update
    in one process would publish the entry to everyone.
    """
    parse = salt.utils.mine.parse_function_definition
    masks = __salt__.opts.get("pillar_mask_output")
    __salt__.opts["pillar_mask_output"] = True
    salt.utils.mine.parse_function_definition = lambda definition: parse(
        dict(definition) if isinstance(definition, dict) else definition
    )
    try:
        yield
    finally:
        salt.utils.mine.parse_function_definition = parse
        __salt__.opts["pillar_mask_output"] = masks


def update(clear: bool = False, mine_functions: Any = None) -> Any:
    """Runs the host's mine functions, or the given ones, and sends their results."""
    with _as_on_a_minion():
        return _update(clear, mine_functions)


def send(name: str, *args: Any, **kwargs: Any) -> Any:
    """Runs one function, and sends its result."""
    with _as_on_a_minion():
        return _send(name, *args, **kwargs)


def valid() -> Any:
    """Lists the mine functions that the host can run."""
    with _as_on_a_minion():
        return _valid()


def delete(fun: str) -> bool:
    """Removes one of the host's entries."""
    __utils__["bridge_job.note"]({"delete": str(fun)})
    return True


def flush() -> bool:
    """Removes all of the host's entries."""
    return _mine_store({}, clear=True)


def get(
    tgt: Any, fun: Any, tgt_type: str = "glob", exclude_minion: bool = False
) -> Any:
    """Returns the entries of the hosts that a target matches."""
    question = {"tgt": tgt, "fun": fun, "tgt_type": tgt_type}
    answer = __utils__["bridge_job.ask"](question)
    found, me = answer["found"], __salt__.opts["id"]
    # The bastion has not yet heard what this job has sent, so that is added here. An
    # entry with allow_tgt is left out, since only the bastion can judge who may see it.
    for change in __utils__["bridge_job.notes"]():
        for name in answer["own"]:
            entry = change.get("set", {}).get(name)
            if change.get("clear") or change.get("delete") == name:
                found[name].pop(me, None)
            if entry and not entry.get("allow_tgt"):
                found[name][me] = entry["value"]
    if not answer["single"]:
        return {name: entries for name, entries in found.items() if entries}
    entries: dict[str, Any] = next(iter(found.values()), {})
    if exclude_minion:
        entries.pop(me, None)
    return entries
