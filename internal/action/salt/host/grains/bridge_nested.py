"""Keeps a salt-call that a state starts from looking for a master.

That salt-call finds the run's config through environment variables. runas and sudo
replace the environment, so the variables are added again, and sudo is refused.
"""

import os
import re
import sys
from typing import Any

import bridge_hooks as hooks
from salt.exceptions import SaltInvocationError

INHERITED = ("SALT_MINION_CONFIG", "BRIDGE_IN_SALT", "BRIDGE_JOB")
UNDER_SUDO = re.compile(
    r"(^|[;&|(`\n]|\s-c\s+['\"]?)\s*(/\S*/)?sudo(\s+(-[Hin]+|-u\s*root))*"
    r"\s+(/\S*/)?salt-call\s(?![^;&|\n]*--local)"
)


def _with_the_runs_config(start: Any) -> Any:
    def started(process: Any, args: Any, **kwargs: Any) -> None:
        line = args if isinstance(args, str) else " ".join(map(str, args))
        own = sys.modules["bridge_notes"].own_config  # see bridge_errors.py
        if UNDER_SUDO.search(line) and own.get("file_client") != "local":
            # In an unless, a CommandExecutionError would only count as a false answer.
            raise SaltInvocationError(
                "salt-call under sudo would look for a master; remove sudo and any"
                " runas, or write sudo -E"
            )
        if kwargs.get("env") is not None:
            ours = {name: os.environ[name] for name in INHERITED if name in os.environ}
            kwargs["env"] = {**ours, **kwargs["env"]}
        start(process, args, **kwargs)

    return started


def __virtual__() -> bool:
    if hooks.is_first("nested"):
        name = "salt.utils.timed_subprocess.TimedProc.__init__"
        hooks.wrap(name, _with_the_runs_config)
    return True
