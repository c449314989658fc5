"""Adds bridge's grains on a host, and keeps diffs out of Salt's own log."""

import logging
from typing import Any

__opts__: "dict[str, Any]" = {}  # Salt fills it


def _is_not_a_result(record: logging.LogRecord) -> bool:
    return record.funcName != "format_log"


# Salt logs each state's changes, diffs and all. bridge logs them itself, from
# the report. Grains are the first modules that Salt loads.
logging.getLogger("salt.state").addFilter(_is_not_a_result)


def bridge(grains: "dict[str, Any]") -> "dict[str, Any]":
    """Returns those of bridge's grains that the host has not set itself."""
    ours = __opts__["bridge"]["grains"]
    return {name: value for name, value in ours.items() if name not in grains}
