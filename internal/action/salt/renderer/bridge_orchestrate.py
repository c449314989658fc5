"""Runs an orchestration file with Salt's own state system.

Salt decides what runs and when. Each job that a master would publish becomes an
event, which bridge answers with the hosts' returns. See orchestration.go.
"""

import collections
import copy
import os
import re
from typing import Any, NoReturn
from unittest import mock

import bridge_hooks as hooks
import bridge_masterless as masterless
import bridge_runners as runners
import salt.state
from bridge_data import encode
from bridge_faults import RenderError

ORCHESTRATE = ("state.orchestrate", "state.orch", "state.sls")  # the runner's names
MAX_DEPTH = 10
FAILHARD = "something has failed, and failhard is set"


class Planned(BaseException):
    """Stops Salt once it has the steps, before it runs any."""


def tell(**event: Any) -> Any:
    """Sends an event, and returns bridge's answer."""
    answer = masterless.converse(
        {"event": encode(event), "decrypted": masterless.plaintexts}
    )
    if answer.get("error"):
        raise RenderError(answer["error"])
    return answer["value"]


class File:
    """One run of one file, with its includes."""

    def __init__(self, whole: "Orchestration", state: Any) -> None:
        self.whole, self.state = whole, state
        self.within = [step["name"] for step in whole.under_way]
        self.ids: collections.Counter[str] = collections.Counter()
        self.ended: set[str] = set()  # by tag
        for name in ("call_chunks", "call_chunk", "call"):
            hooks.find(f"salt.state.State.{name}")
            setattr(state, name, getattr(self, name))
        state.event = lambda *_, **__: None

    def describe(self, low: Any) -> "dict[str, Any]":
        function = f"{low['state']}.{low['fun']}"
        name = " / ".join([*self.within[-1:], str(low["__id__"])])
        if self.ids[low["__id__"]] > 1:
            name += f", {function} of {low['name']}"
        if low.get("__prereq__"):
            name += ", prereq"
        return {
            "name": name,
            "within": self.within,
            "id": str(low["__id__"]),
            "sls": low["__sls__"],
            "function": function,
            "exists": function in self.state.states,
            "refusal": self.whole.refusal(low["name"])
            if function == "salt.runner"
            else "",
            "nests": function == "salt.runner" and low["name"] in ORCHESTRATE,
            "arguments": {k: v for k, v in low.items() if not str(k).startswith("__")},
        }

    def call_chunks(self, chunks: Any, *args: Any, **kwargs: Any) -> Any:
        if not self.ids:  # Salt calls this again for listen
            self.ids.update(low["__id__"] for low in chunks)
            self.whole.planned([self.describe(low) for low in chunks])
        for low in chunks:
            low.pop("parallel", None)  # a fork could not talk to bridge
        running = salt.state.State.call_chunks(self.state, chunks, *args, **kwargs)
        for low in chunks:
            if salt.state._gen_tag(low) not in running:
                self.passed_over(low, {"result": False, "comment": FAILHARD})
        return running

    def call_chunk(self, low: Any, running: Any, *args: Any, **kwargs: Any) -> Any:
        result = salt.state.State.call_chunk(self.state, low, running, *args, **kwargs)
        tag = salt.state._gen_tag(low)
        if tag in running and tag not in self.ended:
            self.passed_over(low, running[tag])
        return result

    def passed_over(self, low: Any, result: Any) -> None:
        self.ended.add(salt.state._gen_tag(low))
        tell(kind="passed over", step=self.describe(low), result=result)

    def call(self, low: Any, *args: Any, **kwargs: Any) -> Any:
        step, under_way = self.describe(low), self.whole.under_way
        if under_way and under_way[-1]["name"] == step["name"]:  # a retry
            return salt.state.State.call(self.state, low, *args, **kwargs)
        if not low.get("__prereq__"):
            self.ended.add(salt.state._gen_tag(low))
        result = tell(kind="begin", step=step)
        if result is not None:  # bridge does not let it run
            return {"name": low["name"], "changes": {}, **result}
        under_way.append(step)
        try:
            result = salt.state.State.call(self.state, low, *args, **kwargs)
        finally:
            under_way.pop()
        tell(kind="end", step=step, result=result)
        return result


class Orchestration:
    """A request's file, and those that it runs in turn."""

    def __init__(self, renderer: Any, opts: Any, request: "dict[str, Any]") -> None:
        self.renderer, self.opts, self.request = renderer, opts, request
        self.plan_only = request["orchestrate"]["plan_only"]
        self.under_way: list[Any] = []  # the steps, the innermost last
        self.rendering = False

    def start(self) -> Any:
        """Returns the steps if only the plan is asked for."""
        asked = self.request["orchestrate"]
        if not self.plan_only:
            self.connect()
        try:
            self.run([asked["sls"]], "base", asked["test"], [], self.request["pillar"])
        except Planned as planned:
            return encode(planned.args[0])
        return None

    def refusal(self, runner: str) -> str:
        """Says why a runner cannot be called, if that shows without calling it."""
        if runner not in ORCHESTRATE:
            try:
                masterless.replaced["saltutil.runner"].find(runner)
            except RenderError as error:
                return str(error)
        return ""

    def planned(self, steps: "list[Any]") -> None:
        if self.plan_only:
            raise Planned(steps)
        tell(kind="plan", steps=steps)

    def run(
        self, names: Any, saltenv: str, test: bool, exclude: Any, pillar: Any
    ) -> Any:
        opts = copy.deepcopy(self.opts)
        opts.update(saltenv=saltenv, test=test)
        opts["grains"].update(shell=os.environ.get("SHELL", "/bin/sh"))  # for cmd.run
        hooks.find("salt.state.State._gather_pillar")
        with mock.patch("salt.state.State._gather_pillar", lambda _: pillar or {}):
            highstate = salt.state.HighState(opts)
        highstate.state._gather_pillar = lambda: pillar or {}
        file = File(self, highstate.state)
        highstate.push_active()
        try:
            high = self.render(highstate, {saltenv: names})
            high.setdefault("__exclude__", []).extend(exclude)
            if hooks.refusal("the bastion"):
                raise RenderError(hooks.refusal("the bastion"))
            result = file.state.call_high(high)
        finally:
            highstate.pop_active()
        if isinstance(result, list):
            raise RenderError(f"{', '.join(names)}: {one_line(result)}")
        return result

    def render(self, highstate: Any, matches: Any) -> Any:
        self.renderer.failures.clear()
        self.rendering = True
        with mock.patch("salt.state.compile_template", self.compile):
            high, errors = highstate.render_highstate(matches)
        self.rendering = False
        if self.renderer.failures:
            raise self.renderer.failures.pop(0)
        if errors:
            raise RenderError(one_line(errors))
        return high

    def compile(self, path: str, *args: Any, **kwargs: Any) -> Any:
        """Renders the tree's own file and not the cached copy, so that errors name it."""
        cache = os.path.join(self.opts["cachedir"], "files")
        saltenv, _, name = os.path.relpath(path, cache).partition(os.sep)
        paths = [
            os.path.join(r, name) for r in self.opts["file_roots"].get(saltenv, [])
        ]
        return self.renderer.compile(
            next(filter(os.path.isfile, paths), path), *args, **kwargs
        )

    def connect(self) -> None:
        """Sends bridge each job that a master would publish. This cannot be undone."""
        runners.install()
        masterless.ask = lambda _, **asked: tell(kind="question", question=asked)
        masterless.replaced["saltutil.cmd"] = self.publish
        # There is no bus to send to. The state's changes still show the event.
        masterless.replaced["event.send"] = lambda *_, **__: True
        runners.replaced.update(dict.fromkeys(ORCHESTRATE, self.nested))
        hooks.wrap("salt.client.LocalClient", lambda _: lambda *_, **__: Client(self))

    def nested(
        self,
        mods: Any,
        saltenv: str = "base",
        test: Any = None,
        exclude: Any = None,
        pillar: Any = None,
        pillarenv: Any = None,
    ) -> Any:
        """Stands in for the runner state.orchestrate."""
        if len(self.under_way) >= MAX_DEPTH:
            raise RenderError(
                f"it is over {MAX_DEPTH} files deep; look for one that runs itself"
            )
        data = tell(kind="pillar", pillar=pillar, pillarenv=pillarenv)
        # The limits on what a runner may do must not apply to the inner file's states.
        with mock.patch.object(runners, "calls", []):
            result = self.run(listed(mods), saltenv, bool(test), listed(exclude), data)
        failed = any(state["result"] is False for state in result.values())
        return {
            "data": {self.opts["id"]: result},
            "outputter": "highstate",
            "retcode": int(failed),
        }

    def publish(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        timeout: Any = None,
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        **more: Any,
    ) -> Any:
        """Stands in for saltutil.cmd."""
        if self.rendering or not self.under_way:
            raise RenderError(
                "Jinja cannot call hosts; use the mine, or a salt.function step"
            )
        if ret:
            masterless.refuse(f"the returner {ret}")
        job = {key: more.get(key) for key in ("batch", "subset", "failhard")}
        job.update(
            tgt=tgt, tgt_type=tgt_type, fun=fun, arg=list(arg or ()), kwarg=kwarg
        )
        return tell(kind="job", step=self.under_way[-1], job=job)


class Client:
    """Stands in for the LocalClient through which a runner calls minions."""

    def __init__(self, whole: Orchestration) -> None:
        self.publish = whole.publish

    def cmd(self, *args: Any, full_return: bool = False, **kwargs: Any) -> Any:
        returns = self.publish(*args, **kwargs)
        return returns if full_return else {k: v["ret"] for k, v in returns.items()}

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Any:
        return ({k: v} for k, v in self.publish(*args, **kwargs).items())

    def destroy(self) -> None:
        pass

    def __enter__(self) -> "Client":  # noqa: PYI034 - Self needs Python 3.11
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        masterless.refuse(f"LocalClient.{name}")


def listed(names: Any) -> "list[Any]":
    return (
        re.findall(r"[^,\s]+", names) if isinstance(names, str) else list(names or [])
    )


def one_line(errors: "list[Any]") -> str:
    return " ".join(str(errors[0]).split()).rstrip(".") + "; correct the file"
