"""Lists what Salt reads of the shipped tree, in the job's file called inputs.

internal/record/inputs describes the entries. Without that file, the bastion takes the
host to depend on all of the tree.
"""

import contextlib
import fnmatch
import os
import re
import sys
import types
from typing import Any

import bridge_hooks as hooks
import salt.utils.url
from bridge_data import matched

__opts__: "dict[str, Any]" = {}  # Salt fills it

FILE = os.path.join(os.environ["BRIDGE_JOB"], "inputs")
LISTINGS = ("file_list", "file_list_emptydirs", "dir_list", "symlink_list")
WILDCARD = re.compile(r"[*?[]")


class _Trace:
    def __init__(self, roots: "dict[str, list[str]]") -> None:
        self.roots = roots
        self.noted: set[str] = set()
        self.part = ""

    def note(self, kind: str, path: str, saltenv: Any = None) -> None:
        """Notes a path in each root of an environment, or of all of them."""
        every = [root for roots in self.roots.values() for root in roots]
        for root in self.roots.get(str(saltenv), every):
            entry = f"{self.part}{kind} {os.path.basename(root)}/{path}\0"
            if entry not in self.noted:
                self.noted.add(entry)
                _append(entry)

    def found(self, path: str, saltenv: Any) -> None:
        path, asked, _ = salt.utils.url.unescape(str(path)).partition("?")
        self.note("file", path, None if asked else saltenv)

    def listed(self, load: "dict[str, Any]") -> None:
        """Notes a listing of files.

        Some of Salt's functions list every file, and then use only a few. For those,
        this finds the function on the call stack, and notes only what it will use.
        """
        prefix = str(load.get("prefix") or "").strip("/")
        frame: Any = sys._getframe()
        while frame and not prefix:
            code, own = frame.f_code, frame.f_locals
            caller = code.co_filename.rpartition("/salt/")[2] + ":" + code.co_name
            if caller == "state.py:__getitem__":
                return  # the method matched notes what is used
            if caller == "fileclient.py:cache_dir":
                prefix = own["path"]
            elif caller == "modules/file.py:source_list":
                return self.tried(own["source"])
            elif caller.startswith("states/file.py:") and "mdirs" in own:
                return self.tried(own.get("source_list") or ["salt://"])
            frame = frame.f_back
        return self.note("names", prefix, load.get("saltenv"))

    def tried(self, sources: "list[Any]") -> None:
        for source in sources:
            url = next(iter(source), "") if isinstance(source, dict) else source
            path = salt.utils.url.parse(str(url))[0]
            self.note("exists" if path else "names", path)

    def matched(self, names: Any, pattern: str) -> Any:
        """Stands in for fnmatch.filter, with which Salt looks for an SLS."""
        if WILDCARD.search(pattern):
            self.note("names", WILDCARD.split(pattern)[0].split(".")[0])
        else:
            for ending in (".sls", "/init.sls"):
                self.note("exists", pattern.replace(".", "/") + ending)
        return fnmatch.filter(names, pattern)

    def reading_top(self, get_top: Any) -> Any:
        def read(*args: Any, **kwargs: Any) -> Any:
            self.part = "work "
            try:
                return get_top(*args, **kwargs)
            finally:
                self.part = ""

        return read


def _matching_top(top_matches: Any) -> Any:
    def match(state: Any, top: Any) -> Any:
        matches = top_matches(state, top)
        _append(f"result {matched(state.opts, matches)}\0")
        return matches

    return match


def _append(entry: str) -> None:
    """Adds an entry. It opens the file each time, since states can run in forks."""
    data = os.fsencode(entry)
    try:
        file = os.open(FILE, os.O_WRONLY | os.O_APPEND)
        try:
            whole = os.write(file, data) == len(data)
        finally:
            os.close(file)
    except OSError:
        whole = False
    if not whole:
        _give_up()


def _give_up() -> None:
    with contextlib.suppress(OSError):
        os.remove(FILE)


def _before(hook: Any, method: Any) -> Any:
    def hooked(server: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            hook(*args[:2])
        except Exception:  # noqa: BLE001 - this version of Salt may differ
            _give_up()
        return method(server, *args, **kwargs)

    return hooked


def __virtual__() -> bool:
    if not hooks.is_first("inputs"):
        return True
    trace = _Trace(__opts__["file_roots"])
    with open(FILE, "ab"):  # a state may start another Salt with the same settings
        pass
    server = "salt.fileserver.Fileserver"
    hooks.wrap(f"{server}.find_file", lambda method: _before(trace.found, method))
    for name in LISTINGS:
        hooks.wrap(f"{server}.{name}", lambda method: _before(trace.listed, method))
    watched = types.SimpleNamespace(**{**vars(fnmatch), "filter": trace.matched})
    hooks.wrap("salt.state.fnmatch", lambda _: watched)
    hooks.wrap("salt.state.BaseHighState.get_top", trace.reading_top)
    hooks.wrap("salt.state.BaseHighState.top_matches", _matching_top)
    # call.sh has copied the custom modules already.
    trace.note("names", "_")
    for root in {root for roots in trace.roots.values() for root in roots}:
        for name in os.listdir(root):
            if name.startswith("_"):
                trace.note("all", name)
    return True
