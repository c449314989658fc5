"""Attaches bridge's hooks to Salt, on hosts and on the bastion.

If Salt lacks a hook's target, that is noted and not raised, since Salt's loaders would
swallow an exception. bridge_call.py and bridge_render.py call refusal before they work.
"""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

import salt.version

_missing: "set[str]" = set()
_attached: "set[str]" = set()


def is_first(name: str) -> bool:
    """Is true once for each name. Salt loads a module many times in one process."""
    first = name not in _attached
    _attached.add(name)
    return first


def find(name: str, needed: bool = True) -> Any:
    """Returns what has a full name, such as salt.state.State.call, or None."""
    parent, _, last = name.rpartition(".")
    owner = find(parent, needed) if parent != "salt" else salt
    if owner is None:
        return None
    if not hasattr(owner, last):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    found = getattr(owner, last, None)
    if found is None and needed:
        _missing.add(name)
    return found


def wrap(name: str, make: "Callable[[Any], Any]", needed: bool = True) -> None:
    """Replaces what has a full name with make(it).

    If Salt lacks it, that Salt is refused, unless needed is False.
    """
    original = find(name, needed)
    if original is not None:
        parent, _, last = name.rpartition(".")
        setattr(find(parent), last, make(original))


def refusal(where: str) -> str:
    """Says why this Salt must not be used, if a hook has not attached."""
    if not _missing:
        return ""
    return (
        f"bridge cannot work with Salt {salt.version.__version__}, which has no"
        f" {' or '.join(sorted(_missing))}; upgrade bridge, or install another"
        f" version of Salt on {where}"
    )
