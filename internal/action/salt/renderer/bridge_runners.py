"""Runs the site's runners and Salt's own, with bridge in the master's place.

What a runner would read from the master's keys and cache, it gets from bridge. One
that reaches for anything else of a running master is refused.
"""

import copy
import fnmatch
import functools
import os
import types
from typing import Any, NoReturn

import bridge_hooks as hooks
import bridge_masterless as masterless
import salt.loader
import salt.utils.args
import salt.utils.state
from bridge_faults import RenderError

# Salt's own runners that work with the stand-ins in this file.
SAME = (
    *("cache.fetch", "cache.grains", "cache.list", "cache.mine", "cache.pillar"),
    *("config.*", "error.*", "http.*", "match.*", "network.*", "sdb.*", "test.*"),
    *("fileserver.envs", "fileserver.*_list", "mine.update", "pillar.show_top"),
    *("manage.alived", "manage.allowed", "manage.joined", "manage.present"),
    *("manage.list_*", "manage.not_*", "manage.reaped", "salt.*"),
)
# These refresh or drop a master's copies. Each generation has just made its own.
DONE_ALREADY = (
    *("saltutil.sync_*", "fileserver.update", "fileserver.clear_*"),
    *("git_pillar.update", "pillar.clear_pillar_cache"),
)
SALTS_OWN = os.path.dirname(hooks.find("salt.runners").__file__) + os.sep
BANKS = ("grains", "pillar", "mine")  # of a master's cache

replaced: "dict[str, Any]" = {}  # the runners that are replaced, by name
calls: "list[Call]" = []  # those under way, the innermost last


class Call:
    """One call of a runner. It remembers a refusal, which the runner may catch."""

    def __init__(self, name: str, caller: Any) -> None:
        self.name, self.caller = name, caller
        self.refused = ""


def refuse(what: str) -> NoReturn:
    calls[-1].refused = f"the runner {calls[-1].name} uses {what}, which"
    masterless.refuse(calls[-1].refused)


def minions(tgt: Any = "*", tgt_type: str = "glob", store: str = "keys") -> Any:
    return masterless.ask([], store=store, tgt=tgt, tgt_type=tgt_type)


def cached(bank: str, name: str) -> Any:
    caller = calls[-1].caller
    if bank == "pillar" and calls[-1].name == "cache.grains":
        return {}  # Salt would not use it, and it would cost a render
    if bank == "grains" and name == caller["id"] and caller["grains"]:
        # A host's own pillar sees only its trusted grains, even through a runner.
        return caller["grains"].copy()
    return masterless.ask({}, store=bank, tgt=name)


def fetch(_cache: Any, bank: str, key: str) -> Any:
    if bank in BANKS:
        return cached(bank, key)
    top, _, name = bank.partition("/")  # before Salt 3008
    if top != "minions":
        refuse(f"the bank {bank} of the cache")
    if key == "mine":
        return cached(key, name)
    return {part: cached(part, name) for part in ("grains", "pillar")}


def list_bank(_cache: Any, bank: str) -> Any:
    if bank not in (*BANKS, "minions"):
        refuse(f"the bank {bank} of the cache")
    return minions()


def check_minions(
    _: Any, expr: Any, tgt_type: str = "glob", *__: Any, **___: Any
) -> Any:
    return {"minions": minions(expr, tgt_type), "missing": [], "ssh_minions": False}


def check_compound(checker: Any, expr: Any, *_: Any, **__: Any) -> Any:
    return check_minions(checker, expr, "compound_pillar_exact")


def connected_ids(_: Any, subset: Any = None, show_ip: bool = False) -> Any:
    up = masterless.ask({}, store="up", tgt="*")
    up = {name: ip for name, ip in up.items() if not subset or name in subset}
    return set(up.items() if show_ip else up)


def list_keys(key: Any, *_: Any, **__: Any) -> Any:
    return {key.ACC: minions(), key.PEND: [], key.REJ: [], key.DEN: []}


def status(
    output: bool = True, tgt: Any = "*", tgt_type: str = "glob", **_: Any
) -> Any:
    """Stands in for manage.status, with what the last runs have found."""
    up, names = connected_ids(None), minions(tgt, tgt_type)
    return {
        "up": [n for n in names if n in up],
        "down": [n for n in names if n not in up],
    }


def status_part(key: str) -> Any:
    def part(tgt: Any = "*", tgt_type: str = "glob", **kwargs: Any) -> Any:
        if kwargs.get("removekeys"):
            refuse("removekeys")
        return status(tgt=tgt, tgt_type=tgt_type)[key]

    return part


def mine_get(tgt: Any, fun: Any, tgt_type: str = "glob") -> Any:
    return masterless.ask({}, tgt=tgt, fun=fun, tgt_type=tgt_type)


def show_pillar(minion: str = "*", **kwargs: Any) -> Any:
    """Stands in for pillar.show_pillar, which would lack reclass and the secrets."""
    given = sorted(salt.utils.args.clean_kwargs(**kwargs))
    if given:
        raise RenderError(
            f"pillar.show_pillar gives only the pillar that a host has; remove {given[0]}"
        )
    return masterless.ask({}, store="shown", tgt=minion)


def needs(what: str) -> Any:
    return lambda *_, **__: refuse(what)


def in_runners(name: str, ours: Any) -> None:
    """Replaces a function of Salt's for as long as a runner is being called."""

    def choosing(original: Any) -> Any:
        return lambda *args, **kwargs: (ours if calls else original)(*args, **kwargs)

    hooks.wrap(name, choosing)


def with_ours(look_up: Any) -> Any:
    """Makes runners that call each other find the replacements and refusals too."""

    def look_up_runner(loader: Any, name: Any) -> Any:
        if loader.tag != "runners":
            return look_up(loader, name)
        if name in replaced:
            return replaced[name]
        found = look_up(loader, name)
        is_own = found.__code__.co_filename.startswith(SALTS_OWN)
        if not is_own or any(fnmatch.fnmatch(name, glob) for glob in SAME):
            return found
        if any(fnmatch.fnmatch(name, glob) for glob in DONE_ALREADY):
            return lambda *_, **__: True
        if not calls:
            masterless.refuse(f"the runner {name}")
        refuse(name)

    return look_up_runner


@functools.cache
def install() -> None:
    """Attaches the hooks, once a runner is called. What they import is slow."""
    for name, ours in {
        "salt.cache.Cache.fetch": fetch,
        "salt.cache.Cache.list": list_bank,
        "salt.cache.Cache.contains": lambda c, bank, key="": bool(fetch(c, bank, key)),
        "salt.cache.Cache.store": needs("a cache that lasts"),
        "salt.cache.Cache.flush": needs("a cache that lasts"),
        "salt.utils.minions.CkMinions.check_minions": check_minions,
        "salt.utils.minions.CkMinions._check_compound_pillar_exact_minions": check_compound,
        "salt.utils.minions.CkMinions.connected_ids": connected_ids,
        "salt.key.Key.list_keys": list_keys,
        "salt.client.LocalClient.__init__": needs("the event bus"),
        "salt.utils.event.SaltEvent.__init__": needs("the event bus"),
        "salt.minion.MasterMinion.__init__": needs(
            "the job cache or a master's minion"
        ),
        "salt.wheel.WheelClient.__init__": needs("wheel"),
    }.items():
        in_runners(name, ours)
    hooks.wrap("salt.loader.LazyLoader.__getitem__", with_ours)
    replaced.update({"mine.get": mine_get, "pillar.show_pillar": show_pillar})
    replaced.update({f"manage.{key}": status_part(key) for key in ("up", "down")})
    replaced["manage.status"] = status


class Runners:
    """The runners of one request. caller has the options of the host it is for."""

    def __init__(self, master: "dict[str, Any]", caller: "dict[str, Any]") -> None:
        self.master, self.caller = master, caller
        self.context: dict[str, Any] = {}

    @functools.cached_property
    def functions(self) -> Any:
        opts = {**copy.deepcopy(self.master), "minion_data_cache": True}
        loader = salt.loader.runner(opts, salt.loader.utils(opts), self.context)
        progress = types.SimpleNamespace(fire_event=lambda *_, **__: True)
        loader.pack.update(__jid_event__=progress, __jid__="", __user__="bridge")
        return loader

    def __call__(
        self,
        name: str,
        arg: Any = None,
        kwarg: Any = None,
        full_return: bool = False,
        saltenv: str = "base",
        **kwargs: Any,
    ) -> Any:
        """Stands in for saltutil.runner, which returns a traceback as the answer."""
        function = self.find(name)
        saltenv = kwargs.get("__env__", saltenv)
        args, named = salt.utils.args.parse_input(arg or [], condition=False)
        named.update(kwarg or {}, **salt.utils.args.clean_kwargs(**kwargs))
        self.context.pop("retcode", None)
        calls.append(Call(name, self.caller))
        try:
            if "saltenv" in salt.utils.args.get_function_argspec(function).args:
                named["saltenv"] = saltenv
            result = function(*args, **named)
        finally:
            refused = calls.pop().refused
        if refused:
            masterless.refuse(refused)
        success = not self.context.get("retcode")
        if isinstance(result, dict) and "data" in result:
            success = salt.utils.state.check_result(result["data"])
        return {"return": result, "success": success} if full_return else result

    def find(self, name: str) -> Any:
        install()
        if hooks.refusal("the bastion"):
            raise RenderError(hooks.refusal("the bastion"))
        try:
            return self.functions[name]
        except KeyError:
            raise RenderError(
                f"there is no runner {name}, or it does not load; put it in _runners"
                " of the state tree, or in the master's runner_dirs"
            ) from None
