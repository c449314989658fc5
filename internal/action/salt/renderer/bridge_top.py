"""Works out which states the top file gives a host, from its stored grains.

The host does that itself when it applies. So this may only show that nothing is
new, and it fails wherever the answer could depend on the machine.
"""

import re
import types
from typing import Any

import salt.fileclient
import salt.loader
import salt.state

# These read only grains and pillar.
PORTABLE = re.compile(
    r"grains\.(get|item|items|has_value|equals|filter_by)|pillar\.(get|item|keys)"
    r"|match\.(glob|pcre|list|grain|grain_pcre|pillar|pillar_pcre|compound|ipcidr)"
)


class Top(salt.state.BaseHighState):  # type: ignore[misc]
    """The part of a highstate that reads the top file."""

    def __init__(self, opts: "dict[str, Any]", tops: "dict[str, list[str]]") -> None:
        opts.update(
            fileserver_list_cache_time=0,
            renderer_whitelist=["jinja", "yaml", "json"],
            renderer_blacklist=[],
        )
        self.client, self.tops = salt.fileclient.get_file_client(opts), tops
        super().__init__(opts)
        functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
        renderers = salt.loader.render(
            opts, _Portable(functions), file_client=self.client
        )
        self.state = types.SimpleNamespace(rend=renderers, opts=self.opts)
        self.matchers = salt.loader.matchers(self.opts)

    def _master_tops(self) -> "dict[str, list[str]]":
        return self.tops


class _Portable:
    """Salt's functions, as a template finds them by salt["a.b"] or salt.a.b."""

    def __init__(self, functions: Any, module: str = "") -> None:
        self._functions, self._module = functions, module

    def __getitem__(self, name: str) -> Any:
        if not PORTABLE.fullmatch(self._module + name):
            raise RuntimeError(f"only the host can call {self._module}{name}")
        return self._functions[self._module + name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name] if self._module else _Portable(self._functions, name + ".")

    def __contains__(self, name: str) -> bool:
        return self[name] is not None
