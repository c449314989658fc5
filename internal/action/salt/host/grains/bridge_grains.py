"""Adds bridge's grains on a host, and shapes Salt's own log.

Grains are the first modules that Salt loads, so this comes before any state.
"""

import logging
import sys
from typing import Any

__opts__: "dict[str, Any]" = {}  # Salt fills it


def _drop_results(record: logging.LogRecord) -> bool:
    """Drops Salt's log of each result, which has diffs. bridge writes its own."""
    return record.funcName != "format_log"


def _drop_traceback(record: logging.LogRecord) -> bool:
    """Drops a template's traceback. Salt logs the fault again, with its line."""
    return record.msg != "Rendering exception occurred"


def _shape_log() -> None:
    states = logging.getLogger("salt.state")
    if states.filters:  # Salt has loaded this module before
        return
    states.addFilter(_drop_results)
    if __opts__["log_level"] == "warning":
        logging.getLogger("salt.utils.templates").addFilter(_drop_traceback)
        # Each state is named as it starts, so that a log shows where a run hangs.
        progress = logging.StreamHandler()
        progress.addFilter(lambda r: str(r.msg).startswith("Executing state"))
        states.addHandler(progress)
        states.setLevel(logging.INFO)


def bridge(grains: "dict[str, Any]") -> "dict[str, Any]":
    """Returns those of bridge's grains that the host has not set itself."""
    if not sys.modules["bridge_notes"].nested:  # see bridge_errors.py
        _shape_log()
    ours = __opts__["bridge"]["grains"]
    return {name: value for name, value in ours.items() if name not in grains}
