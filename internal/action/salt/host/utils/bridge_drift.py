"""Marks the changes that only corrected drift on the host.

A change is corrective if its state has the same arguments, sources and rendered
templates as when it last succeeded. Digests of those stay in memory until the host
reboots.
"""

import contextlib
import copy
import functools
import hashlib
import json
import os
import re
from typing import Any

import bridge_hooks as hooks
import salt.utils.data
import salt.utils.hashutils
import salt.utils.user

FILE = "/run/bridge/salt-digests.json"
# After one of these has succeeded, running it again changes nothing.
STATES = re.compile(
    r"file\.(managed|directory|recurse|symlink|serialize|append|absent)"
    r"|pkg\.(installed|removed|purged)|service\.(running|dead|enabled|disabled)"
    r"|(user|group|cron|host|alias|ssh_auth|sysctl)\.(present|absent)"
)
# These may make a change on every run. So one is remembered only after a run in which
# it had nothing to do.
EDITS = re.compile(
    r"file\.(line|replace|blockreplace|keyvalue|comment|uncomment|prepend)|cmd\.run"
    r"|ini\.options_(present|absent)|mount\.mounted|pkgrepo\.managed"
)
# With these, what a state does depends on more than its arguments and its files.
DOUBTS = re.compile(
    r"(onchanges|onfail|prereq)(_a..)?|onlyif|unless|parallel|key_url|clean"
    r"|include_empty|keep_symlinks|reinstall"
)


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _doubtful(function: str, low: Any) -> bool:
    packages = ascii([low.get("version"), low.get("pkgs")])
    return bool(
        not (STATES.fullmatch(function) or EDITS.fullmatch(function))
        or any(DOUBTS.fullmatch(str(key)) and low[key] for key in low)
        or (function == "cmd.run") != ("creates" in low)
        or (function == "file.blockreplace" and "require" in low)  # file.accumulated
        or "latest" in packages
        or "__slot__:" in ascii(low)
    )


def _listed(value: Any) -> "list[Any]":
    return value if isinstance(value, list) else [value] if value else []


def _intent(function: str, low: Any, opts: Any, read: "list[Any]") -> str:
    """Returns a digest of what a state was to achieve, or "" if that is not known."""
    sources = _listed(low.get("source") or low.get("sources"))
    if _doubtful(function, low) or not all(
        read and str(source).startswith("salt://") for source in sources
    ):
        return ""
    parts = [item for item in low.items() if not re.match("__|order$", str(item[0]))]
    delimiter = low.get("contents_delimiter", ":")
    for key in ("contents_pillar", "dataset_pillar", "contents_grains"):
        for name in _listed(low.get(key)):
            data, find = opts[key.split("_")[1]], salt.utils.data.traverse_dict_and_list
            parts.append((name, find(data, name, None, delimiter)))
    if low["state"] == "file":  # the same name may have been given another number
        parts.append(("uid", salt.utils.user.get_uid(str(low.get("user")))))
        parts.append(("gid", salt.utils.user.get_gid(str(low.get("group")))))
    return _digest([sorted(map(ascii, parts)), sorted(set(read))])


class Drift:
    """Keeps a digest and a scope for each state, by the thing that it manages."""

    def __init__(self, scope: Any) -> None:
        self.scope, self.real = _digest(scope), False
        self.read: list[Any] = []
        self.kept: dict[str, dict[str, list[str]]] = {}
        with contextlib.suppress(OSError, ValueError), open(FILE, "rb") as file:
            self.kept = json.load(file)
        hooks.wrap("salt.state.State.call", self._judging)
        hooks.wrap("salt.fileserver.Fileserver.find_file", self._finding)
        hooks.wrap(
            "salt.utils.templates.TEMPLATE_REGISTRY",
            lambda engines: {name: self._rendering(f) for name, f in engines.items()},
        )

    def _finding(self, find: Any) -> Any:
        hashed = functools.lru_cache(None)(salt.utils.hashutils.get_hash)

        def find_file(*args: Any, **kwargs: Any) -> Any:
            found = find(*args, **kwargs)
            with contextlib.suppress(OSError, ValueError):
                mode = os.stat(found["path"]).st_mode
                self.read.append(f"{found['rel']} {mode} {hashed(found['path'])}")
            return found

        return find_file

    def _rendering(self, engine: Any) -> Any:
        @functools.wraps(engine)
        def render(*args: Any, **kwargs: Any) -> Any:
            made = engine(*args, **kwargs)
            digest = _digest(made)
            with contextlib.suppress(Exception):
                if not kwargs.get("to_str"):  # it has made a temporary file
                    digest = salt.utils.hashutils.get_hash(made["data"])
            self.read.append(digest)
            return made

        return render

    def _judging(self, call: Any) -> Any:
        def judge(state: Any, low: Any, *args: Any, **kwargs: Any) -> Any:
            if low.get("__prereq__") or low.get("fun") == "mod_watch":
                return call(state, low, *args, **kwargs)
            real, start = not state.opts.get("test"), len(self.read)
            if real and not self.real:  # a killed run must not leave stale digests
                self.real = True
                with contextlib.suppress(OSError):
                    os.remove(FILE)
            given = None
            with contextlib.suppress(Exception):
                given = copy.deepcopy(low)  # a state can alter its arguments
            result = call(state, low, *args, **kwargs)
            try:
                self._judge(given, result, state.opts, self.read[start:], real)
            except Exception:  # noqa: BLE001 - a state's result must not be lost
                self.kept.pop(_digest([low.get("state"), low.get("name")]), None)
            return result

        return judge

    def _judge(self, low: Any, result: Any, opts: Any, read: Any, real: bool) -> None:
        function = "{state}.{fun}".format(**low)
        tag = _digest("{state}_|-{__id__}_|-{name}_|-{fun}".format(**low))
        peers = self.kept.setdefault(_digest([low["state"], low["name"]]), {})
        wanted = _intent(function, low, opts, read)
        same = wanted in peers.get(tag, [])[:1]
        idle = result["result"] and not result["changes"]
        if same and not idle:
            result["__corrective__"] = True
        if not real:
            return
        if not same and not idle:  # it may have undone other states of this thing
            peers.clear()
        if wanted and (idle or (result["result"] and STATES.fullmatch(function))):
            peers[tag] = [wanted, self.scope]

    def save(self, results: Any) -> None:
        """Stores the digests, without those of states that this scope has lost.

        If such a state is added again, its change is intended, and not corrective.
        """
        if not self.real or not isinstance(results, dict):
            return
        tags = set(map(_digest, results))
        kept = {
            thing: {t: e for t, e in peers.items() if t in tags or e[1] != self.scope}
            for thing, peers in self.kept.items()
            if peers
        }
        with contextlib.suppress(OSError), open(FILE, "w", encoding="ascii") as file:
            json.dump(kept, file)


def watch(scope: Any) -> Drift:
    """Attaches the hooks. The scope says which states the call applies."""
    return Drift(scope)
