"""Spares Salt work that it repeats, on the bastion and in a host's short calls."""

import copy
import functools
import os
from typing import Any

import bridge_hooks as hooks


def remembering_listings(search: Any) -> Any:
    """Keeps a dozen loaders from searching for Salt's modules again.

    That search is most of the cost of a render, or of a small function. Only the
    names of files are shared, never a loaded module.
    """
    found: dict[Any, Any] = {}

    def recall(loader: Any) -> None:
        dirs = filter(os.path.isdir, loader.module_dirs)
        stamps = ((d, os.stat(d).st_mtime_ns) for d in dirs)
        key = (loader.tag, *loader.disabled, *stamps)
        if key not in found:
            search(loader)
            found[key] = (loader.file_mapping, loader.suffix_map, loader.suffix_order)
        copies = map(copy.copy, found[key])
        loader.file_mapping, loader.suffix_map, loader.suffix_order = copies

    return recall


def speed_up() -> None:
    """Attaches the hooks without which Salt is only slower."""
    search = "salt.loader.LazyLoader._refresh_file_mapping"
    hooks.wrap(search, remembering_listings, needed=False)
    points = "salt.utils.entrypoints.iter_entry_points"
    hooks.wrap(points, functools.cache, needed=False)
    # Salt 3008 counts all of its options whenever it asks whether there are any.
    options = hooks.find("salt.utils.optsdict.OptsDict", needed=False)
    if options is not None:
        options.__bool__ = lambda opts: "id" in opts or len(opts) > 0
