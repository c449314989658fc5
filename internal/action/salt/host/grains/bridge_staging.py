"""Makes Salt stage rendered templates and files' contents in memory, not in /tmp.

TMPDIR would also move what Salt executes or hands to another user, such as the
script of cmd.script, and commands would inherit it. So only these two move.
"""

import os
import tempfile
from typing import Any

import bridge_hooks as hooks

__opts__: "dict[str, Any]" = {}  # Salt fills it


def _redirect(make: Any, folder: str, sign: "set[str]") -> Any:
    """Wraps make, so that Salt's calls with all the keywords in sign use folder."""
    prefix = hooks.find("salt.utils.files.TEMPFILE_PREFIX")

    def redirected(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("prefix") == prefix and sign <= kwargs.keys():
            kwargs.setdefault("dir", folder)
        return make(*args, **kwargs)

    return redirected


def __virtual__() -> bool:
    folder = os.path.join(__opts__["cachedir"], "bridge_staged")
    if hooks.is_first("staging"):
        os.makedirs(folder, exist_ok=True)
        # A call without text= only copies a file that is on the disk already.
        hooks.wrap("salt.utils.files.mkstemp", lambda f: _redirect(f, folder, {"text"}))
        tempfile.NamedTemporaryFile = _redirect(
            tempfile.NamedTemporaryFile, folder, {"delete"}
        )
    return True
