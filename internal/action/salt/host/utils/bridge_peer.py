"""Salt's publish, with the bastion in the master's place. See peer.go."""

import os
from typing import Any

import bridge_data  # Salt puts this folder on the path while it loads a module
import bridge_hooks as hooks
from salt.exceptions import CommandExecutionError

NOT_TRIED = "Not tried, since it asks another host, and a dry run does not"


class Peers:
    """The peer calls of one job. ask puts a question to the bastion."""

    def __init__(self, ask: Any, dry: bool) -> None:
        self.ask, self.dry = ask, dry
        self.states: list[bool] = []  # for each under way, whether it has called a peer
        if dry:
            hooks.wrap("salt.state.State.call", self._not_failing)

    def _not_failing(self, call: Any) -> Any:
        """Makes a state that calls a peer in a dry run count as one that would change."""

        def called(*args: Any, **kwargs: Any) -> Any:
            self.states.append(False)
            try:
                result = call(*args, **kwargs)
            finally:
                asked = self.states.pop()
            if asked:
                result.update(result=None, changes={}, comment=NOT_TRIED)
            return result

        return called

    def _call(self, fun: str, arg: Any, **more: Any) -> Any:
        if self.states:
            self.states[-1] = True
            raise CommandExecutionError(NOT_TRIED)
        arg = bridge_data.encode(hooks.find("salt.modules.publish._parse_args")(arg))
        call = {"fun": fun, "arg": arg, "dry": self.dry, **more}
        return self.ask({"peer": call, "id": os.urandom(8).hex()})

    def publish(
        self,
        tgt: Any,
        fun: str,
        arg: Any = None,
        tgt_type: str = "glob",
        returner: str = "",
        timeout: Any = None,
        via_master: Any = None,
    ) -> Any:
        """Runs a function on the hosts of a target, and returns their answers."""
        if returner:
            raise CommandExecutionError("publish has no returners; remove returner")
        return self._call(fun, arg, tgt=tgt, tgt_type=tgt_type)

    def full_data(self, *args: Any, **kwargs: Any) -> Any:
        """Is like publish, with each answer under ret."""
        return {k: {"ret": v} for k, v in self.publish(*args, **kwargs).items()}

    def runner(self, fun: str, arg: Any = None, timeout: Any = None) -> Any:
        """Runs a runner on the bastion."""
        return self._call(fun, arg, runner=True)


def replacements(ask: Any, dry: bool) -> "dict[str, Any]":
    """Returns the functions of publish, by their names."""
    peers = Peers(ask, dry)
    names = ("publish", "full_data", "runner")
    return {f"publish.{name}": _function(getattr(peers, name)) for name in names}


def _function(method: Any) -> Any:
    """Makes a method a plain function, since Salt would take self for an argument."""
    return lambda *args, **kwargs: method(
        *args, **{k: v for k, v in kwargs.items() if not k.startswith("__pub_")}
    )


def answering(function: Any) -> Any:
    """Returns a function as another host calls it. Its answer keeps its types."""

    def answer(*args: Any, **kwargs: Any) -> Any:
        try:
            return bridge_data.encode(function(*args, **kwargs))
        except CommandExecutionError as error:
            return f"ERROR: {error}"

    return answer
