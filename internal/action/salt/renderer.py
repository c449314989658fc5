"""Renders pillar, and formulas' meta/salt.yml, with Salt's own code.

It reads one JSON request a line and answers each with one. It never loads the
grains of the machine that it runs on, and no error that it gives quotes a file.
"""

import base64
import copy
import functools
import gc
import json
import logging
import math
import os
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

gc.disable()  # until main: collecting is a quarter of the cost of importing Salt

import salt.config
import salt.fileclient
import salt.loader
import salt.pillar
import salt.template
import salt.utils.entrypoints
import salt.utils.minions

TAG = "\0"  # data.go describes the format

# What a master's configuration says about rendering. The rest of it is ignored.
MASTER_SETTINGS = re.compile(
    r"nodegroups|renderer|gpg_keydir|jinja_\w+|decrypt_pillar\w*|allow_undefined"
    r"|pillar_(merge_lists|source_merging_strategy|includes_override_sls)"
)
GRAIN_IN_TARGET = re.compile(r"(?:^|[\s(])(?:[GP](\S?)@(\S+)|S@)")
GRAIN_IN_JINJA = re.compile(r"""grains(?:\[|\.get(?:['"]\])?\()\s*['"]([\w-]+)""")

plaintexts: "list[str]" = []  # what gpg has decrypted during this request


class RenderError(Exception):
    """A failure, in words that hold none of a file's text."""

    def __init__(self, message: str, undefined: bool = False) -> None:
        super().__init__(message)
        self.undefined = undefined


class WatchedPopen(subprocess.Popen):  # type: ignore[type-arg]
    """Notes what gpg decrypts, whichever of Salt's loaders runs it."""

    def communicate(self, *args: Any, **kwargs: Any) -> Any:
        out, err = super().communicate(*args, **kwargs)
        argv = self.args if isinstance(self.args, list) else [""]
        if isinstance(out, bytes) and os.path.basename(argv[0]).startswith("gpg"):
            plaintexts.append(out.decode(errors="replace"))
        return out, err


def remember_listings() -> None:
    """Spares each host's dozen loaders from searching for Salt's modules again.

    That is most of the cost of a render. Only the names of files are shared
    between hosts, never a loaded module.
    """
    search = getattr(salt.loader.LazyLoader, "_refresh_file_mapping", None)
    if search is None:
        return
    found: dict[Any, Any] = {}

    def recall(loader: Any) -> None:
        dirs = filter(os.path.isdir, loader.module_dirs)
        key = (loader.tag, *((d, os.stat(d).st_mtime_ns) for d in dirs))
        if key not in found:
            search(loader)
            found[key] = (loader.file_mapping, loader.suffix_map, loader.suffix_order)
        copies = map(copy.copy, found[key])
        loader.file_mapping, loader.suffix_map, loader.suffix_order = copies

    salt.loader.LazyLoader._refresh_file_mapping = recall
    points = salt.utils.entrypoints
    points.iter_entry_points = functools.cache(points.iter_entry_points)


def causes(error: "BaseException | None") -> "Iterator[BaseException]":
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def describe(path: str, error: Exception, roots: "list[str]") -> RenderError:
    """Gives an error's place and kind. Salt's own words quote the file."""
    line, cause, undefined = 0, "it does not render", False
    for e in causes(error):
        for frame in traceback.extract_tb(e.__traceback__):
            if frame.filename == "<template>":
                line = frame.lineno or line
            elif frame.filename.startswith(tuple(roots)):
                path, line = frame.filename, frame.lineno or 0
        kinds = {kind.__name__ for kind in type(e).__mro__}
        mark = getattr(e, "problem_mark", None)
        if mark is not None:
            cause = "a key is repeated" if "conflicting" in str(e) else "invalid YAML"
            if line == 0:
                line = mark.line + 1
                with open(path, "rb") as file:
                    if re.search(rb"\{[%#]", file.read()):
                        cause += " (the line is counted after Jinja has run)"
        elif "UndefinedError" in kinds:
            cause, undefined = (
                "a Jinja variable, or a grain not in salt.trusted_grains, is undefined",
                True,
            )
        elif "TemplateSyntaxError" in kinds:
            cause, line = "invalid Jinja", vars(e)["lineno"]
            path = vars(e)["filename"] or path
        elif "TemplateNotFound" in kinds:
            cause = "a file that it imports does not exist"
        elif "UnicodeDecodeError" in kinds:
            cause = "it is not UTF-8"
        elif "JSONDecodeError" in kinds:
            cause = "invalid JSON"
        elif str(e).startswith(("Could not decrypt", "GPG unavailable")):
            return RenderError(f"{path}: gpg cannot decrypt it; check gpg_keydir")
        elif "SaltRenderError" not in kinds:
            cause = f"rendering raised {type(e).__name__}"
    place = f"{path}:{line}" if line else path
    return RenderError(f"{place}: {cause}; correct the file", undefined)


def encode(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {encode_key(k): encode(v) for k, v in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [encode(item) for item in value]
    if isinstance(value, bytes):
        return {TAG + "bytes": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return {TAG + "float": str(value)}
    return value


def encode_key(key: Any) -> str:
    if isinstance(key, str) and not key.startswith(TAG):
        return key
    return TAG + json.dumps(key, default=str)


def decode(pairs: "list[tuple[str, Any]]") -> Any:
    if pairs and pairs[0][0] == TAG + "bytes":
        return base64.b64decode(pairs[0][1])
    if pairs and pairs[0][0] == TAG + "float":
        return float(pairs[0][1])
    return {json.loads(k[1:]) if k.startswith(TAG) else k: v for k, v in pairs}


def matched_grains(top: Any, nodegroups: Any) -> "Iterator[str]":
    """Yields the grains that the targets of a top file depend on."""
    for targets in top.values():
        for target, items in targets.items():
            kinds = [item["match"] for item in items if isinstance(item, dict)]
            prefix = {
                "grain": "G@",
                "grain_pcre": "P@",
                "ipcidr": "S@",
                "nodegroup": "N@",
            }
            text = prefix.get(kinds[-1] if kinds else "", "") + str(target)
            for name in re.findall(r"N@([^\s)]+)", text):
                words = salt.utils.minions.nodegroup_comp(name, nodegroups)
                text += " " + " ".join(words)
            for found in GRAIN_IN_TARGET.finditer(text):
                yield found[2].split(found[1] or ":")[0] if found[2] else "ipv4"


class Renderer:
    """Salt's configuration, from which each request gets loaders of its own."""

    def __init__(self, setup: "dict[str, Any]") -> None:
        self.file_roots = setup["file_roots"] or []
        self.pillar_roots = setup["pillar_roots"] or []
        self.failures: list[RenderError] = []
        self.opts = self.configure(setup["scratch"])
        salt.pillar.compile_template = self.compile
        remember_listings()

    def configure(self, scratch: str) -> "dict[str, Any]":
        folder = os.environ.get("SALT_CONFIG_DIR", "/etc/salt")
        path = os.path.join(folder, "master")
        master = salt.config.load_config(path, "SALT_MASTER_CONFIG", path)
        master.update(salt.config.include_config("master.d/*.conf", path, False))
        self.ext_pillars = [k for e in master.get("ext_pillar") or [] for k in e]
        settings = {k: v for k, v in master.items() if MASTER_SETTINGS.fullmatch(k)}
        settings.setdefault("gpg_keydir", os.path.join(folder, "gpgkeys"))
        settings.update(
            id="bridge",  # without one, Salt asks the resolver for this machine's name
            skip_grains=True,
            root_dir=scratch,
            cachedir=os.path.join(scratch, "cache"),
            file_client="local",
            file_roots={"base": self.file_roots},
            pillar_roots={"base": self.pillar_roots},
            module_dirs=[os.path.join(r, "_modules") for r in self.file_roots],
            render_dirs=[os.path.join(r, "_renderers") for r in self.file_roots],
            utils_dirs=[os.path.join(r, "_utils") for r in self.file_roots],
            gpg_decrypt_must_succeed=True,
        )
        return dict(salt.config.apply_master_config(settings))

    def compile(self, path: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return salt.template.compile_template(path, *args, **kwargs)
        except Exception as error:
            self.failures.append(describe(path, error, self.pillar_roots))
            raise self.failures[-1] from error

    def pillar(self, opts: "dict[str, Any]") -> "dict[str, Any]":
        self.failures.clear()
        pillar = salt.pillar.Pillar(opts, opts["grains"], opts["id"], "base")
        top = pillar.get_top()
        pillar.get_top = lambda: top
        data = pillar.compile_pillar()
        if self.failures:
            raise self.failures[0]
        if data.get("_errors"):
            first = str(data["_errors"][0]).splitlines()[0]
            raise RenderError(
                first.replace("on the salt master", "in salt.pillar_roots")
            )
        grains = set(matched_grains(top[0], opts["nodegroups"]))
        top_file = pillar.client.cache_file("salt://top.sls", "base")
        if top_file:
            with open(top_file, encoding="utf-8") as file:
                grains.update(GRAIN_IN_JINJA.findall(file.read()))
        return {
            "data": encode(data),
            "top": top_file,
            "top_grains": sorted(grains),
            "ext_pillars": self.ext_pillars,
        }

    def template(self, opts: "dict[str, Any]", path: str) -> "dict[str, Any]":
        client = salt.fileclient.get_file_client(opts)
        functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
        renderers = salt.loader.render(opts, functions, file_client=client)
        data = self.compile(path, renderers, "jinja|yaml", [], [])
        return {"data": encode(data)}

    def answer(self, request: "dict[str, Any]") -> "dict[str, Any]":
        plaintexts.clear()
        opts = copy.deepcopy(self.opts)
        opts.update(id=request["id"], grains=request["grains"])
        try:
            if request["template"]:
                opts["pillar"] = request["pillar"]
                reply = self.template(opts, request["template"])
            else:
                reply = self.pillar(opts)
        except RenderError as error:
            reply = {"error": str(error), "undefined": error.undefined}
        except Exception as error:  # noqa: BLE001 - its text may hold a value
            kind = type(error).__name__
            reply = {"error": f"Salt raised {kind}; check the shape of top.sls"}
        return {**reply, "decrypted": plaintexts}


def main() -> None:
    # Whatever a template prints or runs must stay out of the conversation.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    logging.disable(logging.CRITICAL)
    sys.dont_write_bytecode = True  # the state tree's modules must leave it unchanged
    subprocess.Popen = WatchedPopen  # type: ignore[misc]
    renderer = Renderer(json.loads(requests.readline()))
    os.dup2(nowhere, 2)
    gc.freeze()
    gc.enable()
    for line in requests:
        reply = renderer.answer(json.loads(line, object_pairs_hook=decode))
        print(json.dumps(reply, default=str), file=replies, flush=True)
    os._exit(0)  # tearing down Salt's loaders takes longer than a render


if __name__ == "__main__":
    main()
