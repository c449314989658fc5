"""Renders pillar, and formulas' meta/salt.yml, with Salt's own code.

It reads one JSON request a line and answers each with one. It never loads the
grains of the machine that it runs on.
"""

import contextlib
import copy
import gc
import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

gc.disable()  # until main: collecting is a quarter of the cost of importing Salt

import bridge_git
import bridge_grains_read as grains_read
import bridge_hooks as hooks
import bridge_master
import bridge_masterless as masterless
import bridge_peer_rules
import bridge_speed
import bridge_targets
import salt.config
import salt.fileclient
import salt.loader
import salt.pillar
import salt.template
import salt.utils.dictupdate
from bridge_data import decode, encode, matched
from bridge_faults import (
    MatchErrors,
    RenderError,
    describe,
    logged_errors,
    plugin_place,
)
from bridge_runners import Runners


@contextlib.contextmanager
def reading(source: str) -> "Iterator[None]":
    """Attributes the grains that are read inside the block to a file or a plugin."""
    grains_read.sources.append(source)
    try:
        yield
    finally:
        grains_read.sources.pop()


class Renderer:
    """Salt's configuration, from which each request gets loaders of its own."""

    def __init__(self, setup: "dict[str, Any]") -> None:
        trees = (setup["file_roots"], setup["pillar_roots"])
        self.roots = tuple(d for tree in trees for dirs in tree.values() for d in dirs)
        self.failures: list[RenderError] = []
        self.compiled: list[str] = []
        self.texts: dict[str, str] = {}  # files as Jinja left them, by path
        self.reply: dict[str, Any] = {}
        self.match_errors = MatchErrors()
        logging.root.handlers = [self.match_errors]
        hooks.wrap("salt.pillar.compile_template", lambda _: self.compile)
        hooks.wrap("salt.utils.templates.JINJA", self.keeping_texts)
        for method in ("top_matches", "_external_pillar_data", "ext_pillar"):
            hooks.find(f"salt.pillar.Pillar.{method}")  # each request wraps its own
        bridge_speed.speed_up()
        masterless.install()
        bridge_targets.install()
        if setup["git_refs"]:
            bridge_git.freeze(setup["git_refs"])
        self.opts = bridge_master.options(setup)
        salt.config.apply_sdb(self.opts)
        self.config_secrets = list(masterless.plaintexts)

    def keeping_texts(self, render: Any) -> Any:
        def jinja(*args: Any, **kwargs: Any) -> Any:
            result = render(*args, **kwargs)
            if result.get("result"):
                self.texts[kwargs.get("tmplpath", "")] = result["data"]
            return result

        return jinja

    def compile(self, path: str, *args: Any, **kwargs: Any) -> Any:
        self.compiled.append(path)
        try:
            with reading(path):
                return salt.template.compile_template(path, *args, **kwargs)
        except Exception as error:
            self.failures.append(describe(path, error, self.roots, self.text(path)))
            raise self.failures[-1] from error

    def text(self, path: str) -> str:
        """Returns a file as Jinja left it, or as it is if it has no Jinja."""
        if path in self.texts:
            return self.texts[path]
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()

    def watch_top(self, pillar: Any) -> None:
        """Turns the faults in a top file's targets, which Salt only logs, into errors."""
        top_matches = pillar.top_matches

        def watched(top: Any, **kwargs: Any) -> Any:
            files = self.reply["top_files"] = list(self.compiled)
            if not files:
                return top_matches(top, **kwargs)
            self.match_errors.messages.clear()
            with reading(files[0]):
                matches = top_matches(top, **kwargs)
            if self.match_errors.messages:
                raise RenderError(
                    f"{files[0]}: {self.match_errors.messages[0]}; correct the target,"
                    " or the nodegroups of the config that salt.master_config names"
                )
            self.check_nodegroups(top, files[0])
            return matches

        pillar.top_matches = watched

    def check_nodegroups(self, top: Any, path: str) -> None:
        """Finds an unknown name under `match: nodegroup`, which Salt does not log."""
        known = self.opts["nodegroups"]
        for targets in top.values():
            for name, items in targets.items():
                if {"match": "nodegroup"} in items and name not in known:
                    message = (
                        f"{path}: the master's config has no nodegroup {name}; add it,"
                        " or name the config that has it in salt.master_config"
                    )
                    if not known:
                        raise RenderError(message)
                    self.reply.setdefault("warnings", []).append(message)

    def watch_ext_pillars(self, pillar: Any) -> None:
        """Makes an ext_pillar that is missing or fails an error that quotes nothing."""
        for name in (name for entry in self.opts["ext_pillar"] for name in entry):
            if name not in pillar.ext_pillars:
                raise RenderError(unavailable("ext_pillar", name))
        run = pillar._external_pillar_data

        def watched(data: Any, arguments: Any, name: str) -> Any:
            with self.plugin(f"the ext_pillar {name}"):
                if name not in ("nodegroups", "file_tree"):
                    return run(data, arguments, name)
                with bridge_targets.only_minion(pillar.opts, data):
                    return run(data, arguments, name)

        pillar._external_pillar_data = watched

    @contextlib.contextmanager
    def plugin(self, name: str) -> "Iterator[None]":
        """Fails the request if a plugin raises an error, or logs one and goes on."""
        how = "logged an error"
        with logged_errors() as errors, reading(name):
            try:
                yield
            except RenderError as error:
                self.failures.append(RenderError(f"{name}: {error}", certain=True))
            except Exception as error:  # noqa: BLE001 - its text may hold a value
                errors.append(str(error))
                how = f"raised {type(error).__name__}{plugin_place(error)}"
        if errors:
            message = f"{name} {how}; bridge pillar HOST --reveal shows why"
            self.failures.append(RenderError(message, quoted="\n".join(errors)))

    def master_tops(self, opts: "dict[str, Any]") -> Any:
        tops: Any = {}
        functions = salt.loader.tops(opts) if opts["master_tops"] else {}
        for name in opts["master_tops"]:
            if name not in functions:
                raise RenderError(unavailable("master_tops", name))
            with self.plugin(f"the master_tops {name}"):
                found = functions[name](opts=opts, grains=opts["grains"])
                tops = salt.utils.dictupdate.merge(tops, found, merge_lists=True)
        return tops

    def pillar(self, opts: "dict[str, Any]", request: "dict[str, Any]") -> Any:
        saltenv, pillarenv = request["saltenv"] or None, request["pillarenv"] or None
        pillar = salt.pillar.Pillar(
            opts,
            opts["grains"],
            opts["id"],
            saltenv,
            pillar_override=request["override"],
            pillarenv=pillarenv,
        )
        self.watch_top(pillar)
        self.watch_ext_pillars(pillar)
        if request["pillar"]:  # reclass's data, which ext_pillar_first puts first
            run_others = pillar.ext_pillar
            pillar.ext_pillar = lambda _: run_others(request["pillar"])
        data = pillar.compile_pillar()
        self.reply["tops"] = encode(self.master_tops(opts))
        if self.failures:
            raise self.failures[0]
        if data.get("_errors"):
            quoted = str(data["_errors"][0])
            first = quoted.splitlines()[0]
            if first.startswith("Failed to decrypt pillar key"):
                first = first.split("': ")[0] + "'; check gpg_keydir"
            first = first.replace("on the salt master", "in salt.pillar_roots")
            raise RenderError(first, quoted=quoted)
        return data

    def template(self, opts: "dict[str, Any]", path: str) -> Any:
        client = salt.fileclient.get_file_client(opts)
        functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
        renderers = salt.loader.render(opts, functions, file_client=client)
        return self.compile(path, renderers, "jinja|yaml", [], [])

    def orchestrate(self, opts: "dict[str, Any]", request: "dict[str, Any]") -> Any:
        import bridge_orchestrate  # it is imported late, as bridge_top is

        return bridge_orchestrate.Orchestration(self, opts, request).start()

    def top(self, opts: "dict[str, Any]", request: "dict[str, Any]") -> str:
        import bridge_top  # few runs need it, and salt.state is slow to import

        opts.update({"saltenv": None, **request["top"]["settings"]})
        opts.update(pillar=request["pillar"], grains=request["grains"])
        with self.plugin("the top file"):
            state = bridge_top.Top(opts, dict(request["top"]["tops"] or {}))
            top = state.get_top()
            self.check_nodegroups(top, "the top file")
            matches, faults = state.top_matches(top), state.verify_tops(top)
        if self.failures or faults:
            raise RenderError("the top file has a fault")
        return matched(state.opts, matches)

    def answer(self, request: "dict[str, Any]") -> "dict[str, Any]":
        refusal = hooks.refusal("the bastion")
        if refusal:
            return {"error": refusal}
        masterless.plaintexts[:] = self.config_secrets
        masterless.answers, masterless.questions = request["answers"] or {}, []
        grains_read.reads.clear()
        grains_read.used.clear()
        self.failures, self.compiled, self.reply = [], [], {}
        self.texts.clear()
        grains = grains_read.Grains(request["grains"])
        # Salt's own function returns a plain copy, whose reads would go unseen.
        masterless.replaced["grains.items"] = lambda *_, **__: grains.copy()
        opts = copy.deepcopy(self.opts)
        opts.update(id=request["id"], grains=grains)
        masterless.replaced["saltutil.runner"] = Runners(self.opts, opts)
        reply = self.reply
        try:
            if request["top"]:
                reply["matched"] = self.top(opts, request)
            elif request["runner"]:
                runners = masterless.replaced["saltutil.runner"]
                reply["data"] = encode(runners(**request["runner"]))
            elif request["orchestrate"]:
                reply["data"] = self.orchestrate(opts, request)
            elif request["template"]:
                opts["pillar"] = request["pillar"]
                reply["data"] = encode(self.template(opts, request["template"]))
            else:
                reply["data"] = encode(self.pillar(opts, request))
        except Exception as error:  # noqa: BLE001 - its text may hold a value
            kind = type(error).__name__
            other = f"Salt raised {kind}; check the shape of the top file"
            if request["orchestrate"] or request["runner"]:
                other = f"Salt raised {kind}; check the file, or the runner's arguments"
            if self.failures:
                fault = self.failures[0]
            elif isinstance(error, RenderError):
                fault = error
            else:
                fault = RenderError(other, quoted=str(error))
            reply.update(error=bridge_git.named(str(fault)), undefined=fault.undefined)
            reply.update(quoted=fault.quoted, certain=fault.certain)
        for path in request["show"] or []:
            if path in self.texts or (path in self.compiled and "error" not in reply):
                reply.setdefault("shown", self.text(path))
        for key, places in (("reads", grains_read.reads), ("used", grains_read.used)):
            reply[key] = [
                {"name": name, "place": bridge_git.named(place)}
                for name, place in places.items()
            ]
        reply["questions"] = masterless.questions
        return {**reply, "decrypted": masterless.plaintexts}


def unavailable(kind: str, name: str) -> str:
    return (
        f"Salt on the bastion cannot load the {kind} {name}; install it in the Python"
        " that salt.python names, or remove it from the master's config"
    )


def cpu_seconds() -> float:
    """Counts gpg and the commands that templates run too."""
    return time.process_time() + sum(os.times()[2:4])


CALLS: "dict[str, Any]" = {
    "read_config": bridge_master.read_config,
    "fetch_git": bridge_git.fetch,
    "match": bridge_targets.match,
    "may_publish": bridge_peer_rules.may_publish,
}


def call(request: "dict[str, Any]") -> "dict[str, Any]":
    try:
        return {"data": CALLS[request["call"]](**request["args"])}
    except RenderError as error:
        return {"error": str(error)}


def main() -> None:
    # Whatever a template prints or runs must stay out of the replies.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    sys.dont_write_bytecode = True  # the state tree's modules must leave it unchanged
    logging.root.handlers = [logging.NullHandler()]
    logging.disable(logging.WARNING)
    scratch = json.loads(requests.readline())
    gc.freeze()
    gc.enable()
    spent = 0.0

    def converse(message: Any) -> Any:
        print(json.dumps(message, default=str), file=replies, flush=True)
        return json.loads(requests.readline() or os._exit(0), object_pairs_hook=decode)

    masterless.converse = converse
    for line in requests:
        request = json.loads(line, object_pairs_hook=decode)
        if "setup" in request:
            renderer = Renderer({**request["setup"], "scratch": scratch})
            os.dup2(nowhere, 2)
        reply = call(request) if "call" in request else renderer.answer(request)
        reply["cost"] = cpu_seconds() - spent
        spent += reply["cost"]
        print(json.dumps(reply, default=str), file=replies, flush=True)
    os._exit(0)  # tearing down Salt's loaders takes longer than a render
