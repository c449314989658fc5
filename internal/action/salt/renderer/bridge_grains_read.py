"""Notes each grain that a file asks for.

Under a master the host's own value would have been used, so the bastion has to
find out whether the host has one, or another than the renderer was given.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

ALL = "*"

reads: "dict[str, str]" = {}  # the place of each grain's first read, by its name
used: "dict[str, str]" = {}  # the same, for the grains that were given
sources: "list[str]" = []  # what is being rendered or matched, the innermost last


def callers() -> "Iterator[FrameType]":
    frame: FrameType | None = sys._getframe(3)  # that of whoever used the Grains
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_salts_own(frame: FrameType, name: str) -> bool:
    """Tells whether a read is for Salt's own use, and gives the file nothing."""
    code = frame.f_code
    if name == ALL:  # Salt copies its options all the time
        passes_on = code.co_name in ("__iter__", "items", "keys", "values")
        return not passes_on and "jinja" not in code.co_filename
    if code.co_name == "__init__" and code.co_filename.endswith("/optsdict.py"):
        return True  # Salt 3008 wraps them, and the wrapper passes on each later read
    return code.co_name == "_load_module" or code.co_filename.endswith("/cmdmod.py")


def note(name: Any, given: bool = False) -> None:
    places = used if given else reads
    if not sources or not isinstance(name, str) or name in places:
        return
    for frame in callers():
        template = frame.f_globals.get("__jinja_template__")
        if template is not None:
            path = template.filename
            line = template.get_corresponding_lineno(frame.f_lineno)
            places[name] = f"{sources[-1] if path == '<template>' else path}:{line}"
            return
        if is_salts_own(frame, name):
            return
    places[name] = sources[-1]


class Grains(dict):  # type: ignore[type-arg]
    """The grains of one request. Salt's copies of it are of this class too."""

    def __getitem__(self, name: Any) -> Any:
        note(name, super().__contains__(name))
        return super().__getitem__(name)

    def __contains__(self, name: Any) -> bool:
        note(name, super().__contains__(name))
        return super().__contains__(name)

    def get(self, name: Any, default: Any = None) -> Any:
        note(name, super().__contains__(name))
        return super().get(name, default)

    def __iter__(self) -> Any:
        note(ALL)
        return super().__iter__()

    def items(self) -> Any:
        note(ALL)
        return super().items()

    def keys(self) -> Any:
        note(ALL)
        return super().keys()

    def copy(self) -> "Grains":
        return Grains(super().items())
