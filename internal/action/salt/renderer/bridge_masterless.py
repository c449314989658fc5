"""Stands in for what Salt's functions would get from a running master.

Left alone, they return a URL or a traceback as if it were the answer.
"""

import copy
import json
import os
import subprocess
from collections.abc import Mapping
from typing import Any, NoReturn

import bridge_hooks as hooks
from bridge_data import key_folders
from bridge_faults import RenderError

plaintexts: "list[str]" = []  # what gpg and sdb have given during this request
replaced: "dict[str, Any]" = {}  # Salt's functions that are replaced, by name
answers: "dict[str, Any]" = {}  # what bridge has told runners, by question
questions: "list[str]" = []  # what it has still to answer, for the next render
converse: Any = None  # sends bridge a message within a request, and returns its answer


class WatchedPopen(subprocess.Popen):  # type: ignore[type-arg]
    """Notes what gpg and pass decrypt, whichever of Salt's loaders runs them."""

    def communicate(self, *args: Any, **kwargs: Any) -> Any:
        out, err = super().communicate(*args, **kwargs)
        argv = self.args if isinstance(self.args, list) else [""]
        program = os.path.basename(argv[0])
        if program.startswith("gpg") or program == "pass":
            keep_secret(out)
        return out, err


def keep_secret(value: Any) -> None:
    if isinstance(value, Mapping):
        keep_secret(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            keep_secret(item)
    elif isinstance(value, bytes):
        plaintexts.append(value.decode(errors="replace"))
    elif value is not None:
        plaintexts.append(str(value))


def watched_sdb(get: Any) -> Any:
    """Returns an sdb function whose answers are masked, and are never the URL."""

    def watched(uri: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(uri, str) or not uri.startswith("sdb://"):
            return get(uri, *args, **kwargs)
        profile = uri.split("/")[2]
        try:
            value = get(uri, *args, **kwargs)
        except KeyError as error:
            raise RenderError(
                f"the driver of the sdb profile {profile} did not load or failed; "
                "install it in the Python that salt.python names"
            ) from error
        if value == uri:
            raise RenderError(
                f"the master's config has no sdb profile {profile}, or the URL has no"
                " key; name the config that has it in salt.master_config"
            )
        keep_secret(value)
        return value

    return watched


def refuse(what: str) -> NoReturn:
    raise RenderError(
        f"{what} needs a running master; share the data through the mine, or write"
        " it to a file with a localhost play"
    )


def ask_later(empty: Any, **asked: Any) -> Any:
    """Returns bridge's answer to a runner's question, or empty until the next render."""
    question = json.dumps(asked, default=list)
    if question not in answers:
        questions.append(question)
    return copy.deepcopy(answers.get(question, empty))


ask = ask_later


def minion_list() -> "dict[str, list[str]]":
    """Stands in for minion.list, which reads the folders of a master's keys."""
    return key_folders(ask([], store="keys", tgt="*", tgt_type="glob"))


def with_replacements(look_up: Any) -> Any:
    def look_up_ours_first(loader: Any, name: Any) -> Any:
        if loader.tag == "module" and name in replaced:
            return replaced[name]
        return look_up(loader, name)

    return look_up_ours_first


def install() -> None:
    """Puts all of the above in place."""
    subprocess.Popen = WatchedPopen  # type: ignore[misc]
    hooks.wrap("salt.utils.sdb.sdb_get", watched_sdb)
    hooks.wrap("salt.utils.sdb.sdb_get_or_set_hash", watched_sdb)
    replaced["minion.list"] = minion_list
    for name in (
        *("saltutil.wheel", "saltutil.cmd", "saltutil.cmd_iter", "saltutil.mmodule"),
        *("publish.publish", "publish.full_data", "publish.runner"),
    ):
        replaced[name] = lambda *_, _name=name, **__: refuse(_name)
    hooks.wrap("salt.loader.LazyLoader.__getitem__", with_replacements)
