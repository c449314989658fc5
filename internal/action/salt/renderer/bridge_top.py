"""Works out which states the top file gives a host, from its stored grains.

The host does that itself when it applies. This answer is used only to skip a host for
which nothing has changed, so it fails wherever it could depend on the machine.
"""

import re
import types
from typing import Any
from unittest import mock

import jinja2
import salt.fileclient
import salt.loader
import salt.state

# These read only grains and pillar.
PORTABLE = re.compile(
    r"grains\.(get|item|items|has_value|equals|filter_by)|pillar\.(get|item|keys)"
    r"|match\.(glob|pcre|list|grain|grain_pcre|pillar|pillar_pcre|compound|ipcidr)"
)
# Jinja's own filters are portable too, apart from random. Many of Salt's, such as
# which and is_text_file, ask the machine.
PORTABLE_FILTERS = re.compile(
    r"(load_)?(yaml|json)|yaml_\w+|regex_\w+|to_bool|to_num|traverse|sequence|is_list"
    r"|union|intersect|difference|is_ip(v4|v6)?"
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

    def get_tops(self, *args: Any, **kwargs: Any) -> Any:
        generate = jinja2.Environment._generate

        def checked(environment: Any, tree: Any, *rest: Any, **named: Any) -> Any:
            _check_portable(tree)
            return generate(environment, tree, *rest, **named)

        with mock.patch.object(jinja2.Environment, "_generate", checked):
            return super().get_tops(*args, **kwargs)


def _check_portable(template: Any) -> None:
    for node in template.find_all(jinja2.nodes.Name):
        if node.name in ("opts", "proxy"):
            raise RuntimeError(f"only the host knows its {node.name}")
    for node in template.find_all(jinja2.nodes.Filter):
        own = node.name in jinja2.filters.FILTERS and node.name != "random"
        if not own and not PORTABLE_FILTERS.fullmatch(node.name):
            raise RuntimeError(f"only the host can use the filter {node.name}")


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
