"""Has Salt judge a peer call by the master's rules. See peer.go."""

from typing import Any

import salt.utils.minions


def may_publish(grants: Any, fun: str, arg: Any, targets: Any, within: Any) -> bool:
    """Tells whether some grants allow a call.

    bridge has matched the hosts already. targets are those of the call, and within
    has those of each target that a grant names.
    """

    class Checker(salt.utils.minions.CkMinions):  # type: ignore[misc]
        def __init__(self) -> None:
            self.opts: dict[str, Any] = {}

        def check_minions(self, expr: str, *_: Any, **__: Any) -> Any:
            return {"minions": within.get(expr, [])}

    return bool(Checker().auth_check(grants or [], fun, arg, "", minions=targets))
