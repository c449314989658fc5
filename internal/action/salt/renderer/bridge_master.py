"""Has Salt read the master's config, and makes the renderer's options from it."""

import contextlib
import os
import re
from typing import Any, NoReturn
from unittest import mock

import salt.config
import yaml
from bridge_data import encode
from bridge_faults import RenderError, causes

# Settings of the master's own process, files and caches, which a render must not use.
SERVER_SETTINGS = re.compile(
    r"\w*(log_\w+|logfile|pidfile)|(pki|sock|token|syndic)_dir|user|append_domain"
    r"|(pillar|gpg)_cache\w*|cache|minion_data_cache|(default_)?include"
    r"|worker_\w+|cluster_\w+|ssl|discovery|external_auth|tracing|metrics|grains"
)
# For each option that lists folders of modules, their name in the state tree.
MODULE_DIRS = {
    "module_dirs": "_modules",
    "render_dirs": "_renderers",
    "utils_dirs": "_utils",
    "runner_dirs": "_runners",
    "states_dirs": "_states",
    "sdb_dirs": "_sdb",
    "pillar_dirs": "_pillar",
    "top_dirs": "_tops",
    "matchers_dirs": "_matchers",
    "serializers_dirs": "_serializers",
}


class Loaded(Exception):
    """Stops Salt once it has the site's settings, before it acts on any."""


def places(files: "list[str]") -> "dict[str, str]":
    """Returns the file and the line that last set each key."""
    found = {}
    for path in files:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            for key, _ in getattr(yaml.compose(file), "value", ()):
                found[str(key.value)] = f"{path}:{key.start_mark.line + 1}"
    return found


def minion_id(path: str) -> str:
    """Returns the name of the minion that ran beside a master's config."""
    beside = os.path.join(os.path.dirname(path), "minion_id")
    with contextlib.suppress(OSError, ValueError), open(beside, "rb") as file:
        return file.read().decode("utf-8-sig").strip()
    return ""


def read_config(path: str) -> "dict[str, Any]":
    """Returns what the site sets. A file that Salt would pass over is an error."""
    files: list[str] = []
    read, find = salt.config._read_conf_file, salt.config.glob.glob

    def read_strictly(file: str) -> Any:
        files.append(file)
        try:
            return read(file)
        except (OSError, RecursionError):
            raise
        except Exception as error:  # its text quotes the file
            marks = [getattr(e, "problem_mark", None) for e in causes(error)]
            line = next((f":{mark.line + 1}" for mark in marks if mark), "")
            raise RenderError(
                f"{file}{line}: the master's config is not valid YAML; write it in"
                " UTF-8 as key: value lines, with each key once"
            ) from error

    def find_strictly(pattern: str) -> Any:
        if os.path.isdir(os.path.dirname(pattern)):
            os.listdir(os.path.dirname(pattern))
        return find(pattern)

    def stop(settings: Any, *_: Any) -> NoReturn:
        raise Loaded(settings)

    try:
        if os.path.exists(path):
            open(path, "rb").close()
        with mock.patch.multiple(
            salt.config,
            _read_conf_file=read_strictly,
            glob=mock.Mock(glob=find_strictly),
            apply_master_config=stop,
        ):
            salt.config.master_config(path)
    except Loaded as loaded:
        return {
            "Settings": encode(loaded.args[0]),
            "Places": places(files),
            "MinionID": minion_id(path),
        }
    except OSError as error:
        raise RenderError(
            f"the master's config: {error}; let bridge read it, or name a copy in"
            " salt.master_config"
        ) from error
    except RecursionError as error:
        raise RenderError(
            f"{files[-1]} includes itself; correct its include"
        ) from error
    except (TypeError, AttributeError):
        pass
    raise RenderError(f"{path}: Salt cannot read it; give include a list of paths")


def options(setup: "dict[str, Any]") -> "dict[str, Any]":
    """Returns a master's options, with bridge's trees in place of its own."""
    scratch, left_out = setup["scratch"], set(setup["not_rendered"])
    settings = {
        key: value
        for key, value in setup["master"].items()
        if value is not None and not SERVER_SETTINGS.fullmatch(str(key))
    }
    folder = os.path.dirname(setup["master_file"])
    settings.setdefault("gpg_keydir", os.path.join(folder, "gpgkeys"))
    extensions = settings.get("extension_modules")
    if extensions:  # Salt would put the renderer's root_dir before it
        extensions = os.path.join(settings.get("root_dir", "/"), extensions)
        settings.setdefault("utils_dirs", [os.path.join(extensions, "utils")])
    envs = setup["file_roots"]
    main = ["base", settings.get("default_top"), "__env__", *envs]
    roots: Any = next((envs[name] for name in main if envs.get(name)), [])
    for key, name in MODULE_DIRS.items():
        settings[key] = [os.path.join(r, name) for r in roots] + settings.get(key, [])
    tops = settings.get("master_tops", {})
    settings.update(
        id=setup["master_id"],
        skip_grains=True,
        root_dir=scratch,
        cachedir=os.path.join(scratch, "cache"),
        file_client="local",
        fileserver_backend=["roots"],
        file_roots=setup["file_roots"],
        pillar_roots=setup["pillar_roots"] or {"base": []},
        nodegroups=setup["nodegroups"],
        ext_pillar=[e for e in settings.get("ext_pillar", []) if not left_out & {*e}],
        master_tops={k: v for k, v in tops.items() if k not in left_out},
        minion_data_cache=False,
        gpg_decrypt_must_succeed=True,
    )
    opts = dict(salt.config.apply_master_config(settings))
    opts["extension_modules"] = extensions or opts["extension_modules"]
    return opts
