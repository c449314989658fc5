"""Stops Salt before any state, in the cases where it would give a wrong result.

It is an ext_pillar because Salt calls those once the grains are loaded, before it
runs any function, and again wherever a minion would ask its master for the pillar.
"""

import contextlib
import json
import logging
import os
import pathlib
import re
import sys
import traceback
from typing import Any, NoReturn

import bridge_hooks as hooks

__opts__: "dict[str, Any]" = {}  # Salt fills these
__grains__: "dict[str, Any]" = {}

MINION_ID = "/etc/salt/minion_id"
# The host's own settings that are reported to the bastion.
REPORTED = (
    *("saltenv", "pillarenv", "pillarenv_from_saltenv", "file_client"),
    *("id", "pass_to_ext_pillars", "schedule", "beacons", "own_cloud_grain"),
    *("startup_states", "engines"),
    *("renderer", "failhard", "state_auto_order"),
    *("jinja_env", "jinja_sls_env", "jinja_lstrip_blocks", "jinja_trim_blocks"),
)

log = logging.getLogger(__name__)


def _notes() -> Any:
    return sys.modules["bridge_notes"]  # see bridge_errors.py


def _stop(reason: str) -> NoReturn:
    """Ends salt-call, which would catch an exception and go on."""
    if _notes().nested:
        print(reason, file=sys.stderr, flush=True)
        os._exit(1)
    path = os.path.join(os.environ["BRIDGE_JOB"], "report")
    with open(path, "w", encoding="utf-8") as file:
        json.dump({**_notes().report, "stopped": reason}, file, default=str)
    os._exit(1)


def _own_id(own: "dict[str, Any]") -> "str | None":
    """Returns the id that the host's minion had, or None if it never had one."""
    name = str(own.get("id") or "")
    if not name and own.get("minion_id_caching", True):
        with contextlib.suppress(OSError, ValueError):
            name = pathlib.Path(MINION_ID).read_text("utf-8-sig").strip()
    domain = own.get("append_domain")
    if name and domain and not name.endswith((".", domain)):
        name += f".{domain}"
    return name or None


def _has_jobs(section: Any) -> bool:
    """Tells whether a section has jobs besides Salt's own, such as __mine_interval."""
    jobs = section if isinstance(section, dict) else {}
    return any(name != "enabled" and not str(name).startswith("__") for name in jobs)


def _own_settings() -> "dict[str, Any]":
    """Returns what the bastion is told of the host's config."""
    own = dict(_notes().own_config)
    own["saltenv"] = own.get("saltenv") or own.get("environment")
    for key in ("saltenv", "pillarenv"):
        own[key] = str(own[key]) if own.get(key) else None
    own["id"] = _own_id(own)
    for key in ("pass_to_ext_pillars", "startup_states", "engines"):
        own[key] = bool(own.get(key)) or None
    for key in ("schedule", "beacons"):  # their values may hold secrets
        own[key] = _has_jobs(own.get(key)) or None
    bridges_cloud = __opts__["bridge"]["grains"]["cloud"]
    own["own_cloud_grain"] = __grains__.get("cloud") != bridges_cloud or None
    return {key: own[key] for key in REPORTED if own.get(key) is not None}


def _is_from_custom_grain(record: Any) -> bool:
    """Tells whether an error is from the state tree's _grains, and not Salt's own."""
    starts = ("Failed to load grains defined", "Failed to import grains")
    if not record.exc_info or not record.getMessage().startswith(starts):
        return False
    trace = "".join(traceback.format_exception(*record.exc_info))
    return __opts__["extension_modules"] in trace


def _check_errors() -> None:
    for record in _notes().errors:
        message = record.getMessage()
        if message.startswith("Error parsing configuration file"):
            place = message.split(" - ")[0].split(": ", 1)[1]
            _stop(f"{place} on the host is not valid YAML; correct it")
        if _is_from_custom_grain(record):
            cause = repr(record.exc_info[1])
            _stop(
                f"{re.split(' in function |, this is', message)[0]}: {cause}; correct it"
            )


def _check_pillar(bridge: "dict[str, Any]", grains: Any) -> None:
    """Stops or halts Salt if the pillar was made on a wrong assumption.

    WhyStopped in package pillar repeats these tests, to explain the error.
    """
    own, report = _own_settings(), _notes().report
    if report.get("halted"):
        return
    report["minion"] = {"grains": sorted(map(str, grains)), "settings": own}
    trusted = {k: grains[k] for k in bridge["trusted"] if k in grains}
    now = report["grains"] = json.loads(json.dumps(trusted, default=str))
    accepted = json.loads(bridge.get("accepted", "{}")) if bridge["locked"] else {}
    if not (
        any(own.get(k, v) != v for k, v in bridge.get("allowed", {}).items())
        or any(name in grains for name in bridge.get("untrusted", []))
        or any(now.get(name) != value for name, value in accepted.items())
    ):
        return
    report["halted"] = _notes().state is not None
    if not report["halted"]:
        _stop("a master would have given it another pillar")


def _watch_states() -> None:
    """Lets _check_pillar halt a run in which states have begun.

    Ending salt-call would lose their results, so the run stops as under failhard.
    """

    def noting_start(call: Any) -> Any:
        def noted(state: Any, *args: Any, **kwargs: Any) -> Any:
            _notes().state = state
            return call(state, *args, **kwargs)

        return noted

    def failing_if_halted(check: Any) -> Any:
        return lambda *args: _notes().report.get("halted") or check(*args)

    _notes().state = None
    hooks.wrap("salt.state.State.call", noting_start)
    hooks.wrap("salt.state.State.check_failhard", failing_if_halted)


def _stop_if_logged(function: Any) -> Any:
    def checked(*args: Any, **kwargs: Any) -> Any:
        before = len(_notes().errors)
        result = function(*args, **kwargs)
        for record in _notes().errors[before:]:
            in_matcher = "/matchers/" in record.pathname
            if in_matcher or record.funcName in ("get_top", "nodegroup_comp", "_match"):
                _stop(
                    f"the top file of salt.file_roots: {record.getMessage()}\n"
                    "(correct it, or the config that salt.master_config names)"
                )
        return result

    return checked


def _checking_nodegroups(top_matches: Any) -> Any:
    def checked_matches(self: Any, top: Any) -> Any:
        # Salt does not even log that `match: nodegroup` names an unknown one.
        known = self.opts["nodegroups"]
        for targets in top.values():
            for name, items in targets.items():
                by_nodegroup = (
                    isinstance(items, list) and {"match": "nodegroup"} in items
                )
                if by_nodegroup and name not in known:
                    message = (
                        f"the top file matches on the nodegroup {name}, which the"
                        " master's config does not have; add it, or name the config"
                        " that has it in salt.master_config"
                    )
                    if not known:
                        _stop(message)
                    log.error(message)
        return top_matches(self, top)

    return checked_matches


def _noting_no_match(top_matches: Any) -> Any:
    def noted(self: Any, top: Any) -> Any:
        matches = top_matches(self, top)
        _notes().report["no_top_match"] = not matches
        return matches

    return noted


def _watch_top(tops: "dict[str, list[str]]") -> None:
    def master_tops(_self: Any) -> "dict[str, list[str]]":
        return {env: list(sls) for env, sls in tops.items()}

    highstate = "salt.state.BaseHighState"
    hooks.wrap(f"{highstate}.top_matches", _stop_if_logged)
    hooks.wrap(f"{highstate}.top_matches", _checking_nodegroups)
    hooks.wrap(f"{highstate}.top_matches", _noting_no_match)
    hooks.wrap(f"{highstate}.get_top", _stop_if_logged)
    hooks.wrap(f"{highstate}._master_tops", lambda _: master_tops)


def ext_pillar(_minion_id: str, _pillar: Any, _argument: Any) -> "dict[str, Any]":
    """Adds nothing to the pillar."""
    bridge = __opts__["bridge"]
    if hooks.is_first("guard"):  # a state can have the pillar made again
        _watch_states()
        _watch_top(bridge.get("tops", {}))
        _check_errors()
    if not _notes().nested:
        _check_pillar(bridge, __grains__)
        if _notes().state:  # in Salt 3008, grains.present changes only this copy
            _check_pillar(bridge, _notes().state.functions.pack["__grains__"])
    asked = __opts__["pillarenv"]
    if asked not in (None, bridge.get("pillarenv", asked)):
        _stop(
            f"a state asks for the pillar of the environment {asked},"
            " and a host receives only one; set pillarenv in the play"
        )
    return {}
