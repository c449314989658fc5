"""Has Salt judge a peer call by the master's rules. See peer.go."""

from typing import Any

import salt.utils.minions


def may_publish(grants: Any, fun: str, arg: Any, targets: Any, within: Any) -> bool:
    """The hosts are matched already: targets for the call, and within for the grants."""

    class Checker(salt.utils.minions.CkMinions):  # type: ignore[misc]
        def __init__(self) -> None:
            self.opts: dict[str, Any] = {}

        def check_minions(self, expr: str, *_: Any, **__: Any) -> Any:
            return {"minions": within.get(expr, [])}

    return bool(Checker().auth_check(grants or [], fun, arg, "", minions=targets))
