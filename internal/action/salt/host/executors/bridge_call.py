"""Calls salt-call's function, with what a master and a minion would do around it.

The bastion's instructions are in the job's call.json. See instructions in call.go.
"""

import copy
import logging
import os
from collections.abc import Iterator
from typing import Any

import salt.minion
import salt.state
import salt.utils.args
from salt.exceptions import CommandExecutionError

# Salt fills these.
__salt__: Any = None
__context__: Any = None

# These tell a running minion to load something again. Each call here has just done so.
DONE_ALREADY = (
    "saltutil.pillar_refresh",
    "saltutil.refresh_grains",
    "saltutil.refresh_matchers",
    "saltutil.refresh_modules",
    "saltutil.refresh_pillar",
)

log = logging.getLogger(__name__)


def _job(function: str) -> Any:
    """Salt gives executors no __utils__ of their own."""
    return __salt__.pack["__utils__"][f"bridge_job.{function}"]


def _refusal(module: str, arguments: "dict[Any, Any]") -> str:
    if module == "salt" and "tgt" in arguments:
        return (
            "has a tgt, and would run on this host instead; "
            "run its file from a play with orchestrate: {sls: NAME}"
        )
    if module in ("x509", "ssh_pki") and arguments.get("ca_server"):
        return (
            "has a ca_server, and remote signing needs a master; "
            "use a certificate play, or sign with signing_private_key"
        )
    called = map(str, [arguments.get("name"), *arguments])
    if module == "module" and any(name.startswith("publish.") for name in called):
        return (
            "calls publish, which needs a master; "
            "use the mine, or a play with orchestrate: {sls: NAME}"
        )
    return ""


def _refusals(high: "dict[str, Any]") -> "Iterator[str]":
    for name, body in high.items():
        for module, items in body.items() if isinstance(body, dict) else ():
            if not isinstance(items, list):
                continue
            pairs = (item.items() for item in items if isinstance(item, dict))
            reason = _refusal(module, dict(pair for each in pairs for pair in each))
            if reason:
                yield f"The state {name} in {body.get('__sls__', 'the call')} {reason}"


def _refuse_states_that_need_a_master() -> None:
    """Makes them errors of compilation, so that no state runs."""
    verify = salt.state.State.verify_high

    def verify_high(state: Any, high: "dict[str, Any]") -> Any:
        errors = verify(state, high)
        if errors or not any(_refusals(high)):
            return errors
        return list(_refusals(state.apply_exclude(copy.deepcopy(high))))

    salt.state.State.verify_high = verify_high


def _report() -> None:
    defined = __salt__["config.merge"]("mine_functions", {})
    names = list(map(str, defined)) if isinstance(defined, (dict, list)) else []
    if names and __salt__.opts.get("mine_enabled", True):
        code = __context__.get("retcode", 0)  # which a mine function may set
        __salt__["mine.update"]()
        __context__["retcode"] = code
    _job("note")({"tried": names, "grains": __salt__["grains.items"]()})


def execute(_opts: Any, data: Any, func: Any, args: Any, kwargs: Any) -> Any:
    """Returns what the function does."""
    path = _job("path")("call.json")
    with open(path, encoding="utf-8") as file:
        told = _job("loads")(file.read())
    os.remove(path)
    if told["args"]:
        given = told["args"]
        if told["typed"]:
            given = salt.utils.args.parse_input(given)
        args, more = salt.minion.load_args_and_kwargs(func, [*args, *given])
        kwargs = {**more, **kwargs}
    _refuse_states_that_need_a_master()
    try:
        result = data["fun"] in DONE_ALREADY or func(*args, **kwargs)
    except TypeError as error:  # Salt would follow it with the function's manual
        raise CommandExecutionError(f"Passed invalid arguments: {error}") from error
    compiled = not (data["fun"].startswith("state.") and isinstance(result, list))
    if told["report"] and compiled:
        try:
            _report()
        except Exception as error:  # noqa: BLE001 - the result must still be sent
            log.error("cannot report its grains and its mine: %r", error)
    return result
