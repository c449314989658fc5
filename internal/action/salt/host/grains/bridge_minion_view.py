"""Makes the host look to its states as it did under a master.

Salt starts as a masterless one, so that it cannot reach for the old master if this
module fails to load. Once it is past the point where it would connect, the host's own
file_client setting is put back, for states to read. The classes with which Salt would
fetch files and pillar from a master are replaced with those that read them locally.
"""

import atexit
import gc
import os
import sys
from typing import Any

import bridge_hooks as hooks
import bridge_speed
import salt.config

__opts__: "dict[str, Any]" = {}  # Salt fills it

MINION = "/etc/salt/minion"


def _own_config() -> "dict[str, Any]":
    """Reads the host's config as its minion would, without bridge's part."""
    config = salt.config
    own = config.load_config(MINION, "", MINION, exit_on_config_errors=False)
    for include in (own.get("default_include", "minion.d/*.conf"), own.get("include")):
        own.update(config.include_config(include, MINION, verbose=False))
    return dict(own)


def _starting_masterless(start: Any) -> Any:
    """Keeps a Caller that a custom module makes from __opts__ masterless too."""

    def started(minion: Any, opts: Any, *args: Any, **kwargs: Any) -> None:
        opts["file_client"] = "local"
        start(minion, opts, *args, **kwargs)

    return started


def _with_own_file_client(load: Any) -> Any:
    def loaded(minion: Any, *args: Any, **kwargs: Any) -> Any:
        notes: Any = sys.modules["bridge_notes"]  # see bridge_errors.py
        notes.own_config = notes.own_config or _own_config()
        minion.opts["file_client"] = notes.own_config.get("file_client", "remote")
        return load(minion, *args, **kwargs)

    return loaded


def _nothing(*_args: Any, **_kwargs: Any) -> None:
    return None


def _leave_if_local() -> None:
    """Starts a state's salt-call --local again, with the host's own config.

    Such a call did not use the master either, so it must not use bridge's config.
    """
    if "--local" in sys.argv and "SALT_MINION_CONFIG" in os.environ:
        del os.environ["SALT_MINION_CONFIG"]
        os.execv(sys.executable, [sys.executable, *sys.argv])


def __virtual__() -> bool:
    if not hooks.is_first("minion view"):
        return True
    _leave_if_local()
    hooks.wrap("salt.minion.SMinion.__init__", _starting_masterless)
    hooks.wrap("salt.minion.SMinion.gen_modules", _with_own_file_client)
    files = hooks.find("salt.fileclient.FSClient")
    hooks.wrap("salt.fileclient.RemoteClient", lambda _: files)
    hooks.wrap("salt.pillar.RemotePillar", lambda _: hooks.find("salt.pillar.Pillar"))
    hooks.wrap("salt.cli.caller.ZeroMQCaller.return_pub", lambda _: _nothing)
    # It walks the whole tree, to refresh a cache that began empty.
    hooks.wrap("salt.fileserver.Fileserver.update", lambda _: _nothing, needed=False)
    if not __opts__["bridge"]["locked"]:  # states may install modules as they go
        bridge_speed.speed_up()
    gc.freeze()
    atexit.register(gc.freeze)  # spares Python from collecting the loaders at exit
    return True
