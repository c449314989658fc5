"""Makes the renderer's options from the master's config."""

import os
import re
from typing import Any

import salt.config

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
    "sdb_dirs": "_sdb",
    "pillar_dirs": "_pillar",
    "top_dirs": "_tops",
    "matchers_dirs": "_matchers",
    "serializers_dirs": "_serializers",
}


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
    roots = setup["file_roots"].get("base") or setup["file_roots"].get("__env__", [])
    for key, name in MODULE_DIRS.items():
        settings[key] = [os.path.join(r, name) for r in roots] + settings.get(key, [])
    tops = settings.get("master_tops", {})
    settings.update(
        id=settings.get("id", "bridge"),  # or Salt asks the resolver for a name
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
    if "extension_modules" in settings:  # Salt has put root_dir before it
        opts["extension_modules"] = settings["extension_modules"]
    return opts
