"""Stops Salt before any state, in the cases where it would give a wrong result.

It is an ext_pillar because Salt calls those once the grains are loaded, and
before it runs any function.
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
import salt.config

__opts__: "dict[str, Any]" = {}  # Salt fills these
__grains__: "dict[str, Any]" = {}

MINION = "/etc/salt/minion"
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
    """Leaves out what a minion schedules by itself, such as __mine_interval."""
    jobs = section if isinstance(section, dict) else {}
    return any(name != "enabled" and not str(name).startswith("__") for name in jobs)


def _own_config() -> "dict[str, Any]":
    """Reads the host's config as its minion would, without bridge's part."""
    config = salt.config
    own = config.load_config(MINION, "", MINION, exit_on_config_errors=False)
    for include in (own.get("default_include", "minion.d/*.conf"), own.get("include")):
        own.update(config.include_config(include, MINION, verbose=False))
    return dict(own)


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


def _check_minion(bridge: "dict[str, Any]") -> None:
    """Makes the same test as pillarConflict in host_config.go, which words the error."""
    _notes().own_config = _own_config()
    own = _own_settings()
    _notes().report["minion"] = {
        "grains": sorted(map(str, __grains__)),
        "settings": own,
    }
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
    differs = any(own.get(k, v) != v for k, v in bridge.get("allowed", {}).items())
    if differs or any(name in __grains__ for name in bridge.get("untrusted", [])):
        _stop("a master would have given it another pillar")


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


def _watch_top(tops: "dict[str, list[str]]") -> None:
    def master_tops(_self: Any) -> "dict[str, list[str]]":
        return {env: list(sls) for env, sls in tops.items()}

    highstate = "salt.state.BaseHighState"
    hooks.wrap(f"{highstate}.top_matches", _stop_if_logged)
    hooks.wrap(f"{highstate}.top_matches", _checking_nodegroups)
    hooks.wrap(f"{highstate}.get_top", _stop_if_logged)
    hooks.wrap(f"{highstate}._master_tops", lambda _: master_tops)


def ext_pillar(_minion_id: str, _pillar: Any, _argument: Any) -> "dict[str, Any]":
    """Adds nothing to the pillar."""
    bridge = __opts__["bridge"]
    if "minion" not in _notes().report:  # a state can have the pillar made again
        _check_minion(bridge)
        _watch_top(bridge.get("tops", {}))
    asked = __opts__["pillarenv"]
    if asked not in (None, bridge.get("pillarenv", asked)):
        _stop(
            f"a state asks for the pillar of the environment {asked},"
            " and a host receives only one; set pillarenv in the play"
        )
    return {}
