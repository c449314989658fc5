"""Calls salt-call's function, with what a master and a minion would do around it.

The bastion's instructions are in the job's call.json. See Instructions in call.go.
"""

import copy
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import bridge_hooks as hooks  # not on the path here, but the grains have imported it
import salt.minion
import salt.utils.args
from salt.exceptions import CommandExecutionError

# Salt fills these.
__salt__: Any = None
__context__: Any = None
__grains__: Any = None
__pillar__: Any = None

# These tell a running minion to load something again. Each call here has just done so,
# and without a minion they would return False, which fails module.run.
DONE_ALREADY = (
    "saltutil.pillar_refresh",
    "saltutil.refresh_grains",
    "saltutil.refresh_matchers",
    "saltutil.refresh_modules",
    "saltutil.refresh_pillar",
)

ASK_OTHERS = (
    "set salt.peer to true in bridge.yaml, share data through the mine,"
    " or act on other hosts with an orchestrate play"
)
USE_THE_BASTION = "use mine.get for the mine, and a localhost play for anything else"
NO_EVENTS = "start other work with a later play, or with bridge trigger"
# Without a master, these would return nothing, or a traceback as if it were the answer.
NEED_A_MASTER = {
    "publish.publish": ASK_OTHERS,
    "publish.full_data": ASK_OTHERS,
    "publish.runner": USE_THE_BASTION,
    "saltutil.runner": USE_THE_BASTION,
    "saltutil.wheel": USE_THE_BASTION,
    "cp.push": "use bridge fetch",
    "cp.push_dir": "use bridge fetch",
}
# These states give work to a running minion. They would pass a dry run, and then
# either fail or write to a config that goes when the run ends.
NEED_A_MINION = {
    "schedule": "make the job a playbook, a cron job or a timer",
    "beacon": "have your monitoring run bridge trigger",
}
HIGHSTATE = ("state.apply", "state.highstate")

log = logging.getLogger(__name__)
_peers: "dict[str, Any]" = {}  # publish's functions by name, under salt.peer


def _job(function: str) -> Any:
    """Returns a function of bridge_job.py. Salt gives executors no __utils__."""
    return __salt__.pack["__utils__"][f"bridge_job.{function}"]


def _to_bastion() -> Any:
    return sys.modules["bridge_notes"].report  # see bridge_errors.py


def _warn(message: str) -> None:
    warnings = _to_bastion()["warnings"]
    if message not in warnings:
        warnings.append(message)


def _fire_master(data: Any, tag: str, preload: Any = None) -> bool:
    _job("note")({"event": {"tag": str(tag), "data": data}})
    return True


def _send(tag: str, data: Any = None, *_args: Any, **kwargs: Any) -> bool:
    """Stands in for event.send, but never adds the pillar, grains or environment."""
    options = ("__", "with_", "preload")
    fields = {k: v for k, v in kwargs.items() if not k.startswith(options)}
    return _fire_master({**fields, **(data if isinstance(data, dict) else {})}, tag)


def _is_highstate(job: "dict[Any, Any]") -> bool:
    """Tells whether a scheduled job does no more than bridge's timer does."""
    more = job.get("job_args") or any(k != "queue" for k in job.get("job_kwargs") or ())
    return job.get("function") in HIGHSTATE and not more


def _present_schedule(name: str, **job: Any) -> "dict[str, Any]":
    if not _is_highstate(job):
        remedy = NEED_A_MINION["schedule"]
        raise CommandExecutionError(
            f"schedule.add needs a running salt-minion; {remedy}"
        )
    note = f"the schedule {name} is not kept, since bridge's timer runs the highstate"
    _warn(f"{note}; remove it")
    return {"name": name, "result": True, "changes": {}, "comment": note}


def _add_schedule(name: str, *args: Any, **job: Any) -> "dict[str, Any]":
    for arg in args:
        job.update(arg if isinstance(arg, dict) else {})
    return _present_schedule(name, **job)


def _replacement(name: str) -> Any:
    """Returns what runs in place of one of Salt's functions, or None."""
    if name in _peers:
        return _peers[name]
    if name == "event.send":
        return _send
    if name == "event.fire_master":
        return _fire_master
    if name == "minion.list":
        return lambda: _job("minion_list")()  # __salt__ is there only during a call
    if name == "schedule.add":  # with offline=True, Salt's own would seem to succeed
        return _add_schedule
    if name not in DONE_ALREADY and name not in NEED_A_MASTER:
        return None

    def replacement(*_args: Any, **_kwargs: Any) -> bool:
        if name in NEED_A_MASTER:
            raise CommandExecutionError(f"{name} needs a master; {NEED_A_MASTER[name]}")
        return True

    return replacement


def _with_replacements(look_up: Any) -> Any:
    """Makes states, templates and other modules find the replacements too."""

    def look_up_ours_first(loader: Any, name: Any) -> Any:
        if loader.tag == "states" and name == "schedule.present":
            return _present_schedule
        ours = _replacement(name) if loader.tag == "module" else None
        return ours or look_up(loader, name)

    return look_up_ours_first


def _refusal(module: str, arguments: "dict[Any, Any]") -> str:
    """Says why a state cannot work without a master, or returns ""."""
    if module == "salt" and "tgt" in arguments:
        return (
            "has a tgt, and would run on this host instead; "
            "run its file from a play with orchestrate: {sls: NAME}"
        )
    if module == "salt":
        return f"needs a master's runners or events; {USE_THE_BASTION}"
    if module in ("x509", "ssh_pki") and arguments.get("ca_server") and not _peers:
        return (
            "has a ca_server, and remote signing needs peer calls; set salt.peer to true"
            " in bridge.yaml, use a certificate play, or sign with signing_private_key"
        )
    called = map(str, [arguments.get("name"), *arguments])
    publishes = module == "module" and any(n.startswith("publish.") for n in called)
    if publishes and not _peers:
        return f"calls publish, which needs a master; {ASK_OTHERS}"
    if module == "schedule" and _is_highstate(arguments):
        return ""
    if module in NEED_A_MINION and arguments.get("fun") in ("present", "enabled"):
        return f"needs a running salt-minion; {NEED_A_MINION[module]}"
    return ""


def _warning(module: str, arguments: "dict[Any, Any]") -> str:
    """Says why a state needs a master, in the cases that only deserve a warning."""
    for name in map(str, [arguments.get("name"), *arguments]):
        if module == "module" and name in NEED_A_MASTER and name not in _peers:
            remedy = NEED_A_MASTER[name]
            return f"calls {name}, which needs a master, and fails if it runs; {remedy}"
    if arguments.get("fire_event"):
        return f"has fire_event, which sends nothing without a master; {NO_EVENTS}"
    return ""


def _findings(high: "dict[str, Any]", judge: Any) -> "Iterator[str]":
    """Yields what judge says about each state, from its module and its arguments."""
    for name, body in high.items():
        for module, items in body.items() if isinstance(body, dict) else ():
            if not isinstance(items, list):
                continue
            pairs = (item.items() for item in items if isinstance(item, dict))
            arguments = dict(pair for each in pairs for pair in each)
            arguments["fun"] = next((i for i in items if isinstance(i, str)), None)
            reason = judge(module, arguments)
            if reason:
                yield f"The state {name} in {body.get('__sls__', 'the call')} {reason}"


def _refusing_what_needs_a_master(verify: Any) -> Any:
    """Makes each refusal an error of compilation, so that no state runs."""

    def verify_high(state: Any, high: "dict[str, Any]") -> Any:
        errors = verify(state, high)
        if errors or not any([*_findings(high, _refusal), *_findings(high, _warning)]):
            return errors
        included = state.apply_exclude(copy.deepcopy(high))
        for message in _findings(included, _warning):
            _warn(message)
        return list(_findings(included, _refusal))

    return verify_high


def _refuse_states(*_args: Any, **_kwargs: Any) -> NoReturn:
    raise CommandExecutionError(
        "this call does not hold the host's lock, so it cannot apply states;"
        " use bridge call with state.apply"
    )


def _attach_hooks(dry: bool = False) -> None:
    """Attaches the hooks that are not attached while grains and pillar are loaded."""
    if not __salt__.opts["bridge"]["locked"]:
        hooks.wrap("salt.state.State.call", lambda _: _refuse_states)
    if __salt__.opts["bridge"].get("peer"):
        replacements = __salt__.pack["__utils__"]["bridge_peer.replacements"]
        _peers.update(replacements(_job("ask"), dry))
    hooks.wrap("salt.state.State.verify_high", _refusing_what_needs_a_master)
    hooks.wrap("salt.loader.LazyLoader.__getitem__", _with_replacements)
    getattr(__salt__, "mine", None)  # load mine.py before any state runs


def _report() -> None:
    """Runs the host's mine functions, and notes its grains for the bastion."""
    defined = __salt__["config.merge"]("mine_functions", {})
    names = list(map(str, defined)) if isinstance(defined, (dict, list)) else []
    if names and __salt__.opts.get("mine_enabled", True):
        code = __context__.get("retcode", 0)  # a mine function may change it
        __salt__["mine.update"]()
        __context__["retcode"] = code
    _job("note")({"tried": names, "grains": __salt__["grains.items"]()})


def _blackout(function: str) -> str:
    """Says where minion_blackout forbids the function. Only a minion enforces it."""
    for source, values in (("pillar", __pillar__), ("grains", __grains__)):
        allowed = values.get("minion_blackout_whitelist") or []
        exempt = function == "saltutil.refresh_pillar" or function in allowed
        if values.get("minion_blackout") and not exempt:
            return f"its {source}"
    return ""


def _other_state_run() -> str:
    find = __salt__.pack["__utils__"]["bridge_minion.state_run"]
    return str(find(sys.modules["bridge_notes"].own_config))


def _hold(opts: Any, function: str, kwargs: Any) -> None:
    """Makes the call a dry run if the host sets test, by the rule of state.apply."""
    if __salt__["config.get"]("test", omit_opts=True) is True:
        source = "its grains" if "test" in __grains__ else "its pillar"
    elif opts.get("test"):
        source = "its minion config"
    else:
        return
    if function.startswith("state.template"):
        raise CommandExecutionError(
            f"test is set in {source}, and {function} cannot do a dry run; "
            "give test=False to change the host anyway"
        )
    kwargs["test"] = True
    _to_bastion()["held"] = source


def execute(opts: Any, data: Any, func: Any, args: Any, kwargs: Any) -> Any:
    """Calls the function, and returns its result."""
    if sys.modules["bridge_notes"].nested:
        _attach_hooks()
        return (_replacement(data["fun"]) or func)(*args, **kwargs)
    path = _job("path")("call.json")
    with open(path, encoding="utf-8") as file:
        instructions = _job("loads")(file.read())
    os.remove(path)
    _to_bastion()["blackout"] = _blackout(data["fun"])
    if _to_bastion()["blackout"]:
        return None
    if instructions["may_hold"]:
        _hold(opts, data["fun"], kwargs)
    caller = instructions["caller"]
    if instructions["args"] or caller:
        given = instructions["args"]
        if instructions["typed"]:
            given = salt.utils.args.parse_input(given)
        args, more = salt.minion.load_args_and_kwargs(func, [*args, *given], caller)
        kwargs = {**more, **kwargs}
    if instructions["alone"] and not kwargs.get("concurrent"):
        _to_bastion()["busy"] = _other_state_run()
        if _to_bastion()["busy"]:
            return None
    _attach_hooks(dry=instructions["dry"] or "held" in _to_bastion())
    if instructions["diff"]:
        __salt__.pack["__utils__"]["bridge_values.watch"]()
    drift = __salt__.pack["__utils__"]["bridge_drift.watch"]([data["fun"], args])
    _to_bastion()["stopped"] = hooks.refusal("the host")
    if _to_bastion()["stopped"]:
        return None
    func = _replacement(data["fun"]) or func
    if caller:
        func = __salt__.pack["__utils__"]["bridge_peer.answering"](func)
    try:
        result = func(*args, **kwargs)
    except TypeError as error:  # Salt would print the function's manual after it
        raise CommandExecutionError(f"Passed invalid arguments: {error}") from error
    drift.save(result)
    if instructions["alone"]:
        _to_bastion()["agent"] = __salt__.pack["__utils__"]["bridge_agent.find"]()
    compiled = not (data["fun"].startswith("state.") and isinstance(result, list))
    if instructions["report"] and compiled:
        try:
            _report()
        except Exception as error:  # noqa: BLE001 - the result must still be sent
            log.error("cannot report its grains and its mine: %r", error)
    return result
