"""Turns Python's values into JSON and back. Package pydata describes the format."""

import base64
import json
import math
from collections.abc import Mapping
from typing import Any

TAG = "\0"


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


def matched(opts: Any, matches: Any) -> str:
    """Describes what a top file matched, and the host's settings that affect that."""
    names = ("saltenv", "renderer", "jinja_env", "jinja_sls_env")
    return json.dumps(
        [[opts.get(name) or None for name in names], matches], default=str
    )


def key_folders(names: "list[str]") -> "dict[str, list[str]]":
    """Returns what minion.list gives on a master that has accepted some names."""
    accepted = {"minions": sorted(names, key=str.lower)}
    return {**accepted, "minions_pre": [], "minions_rejected": [], "minions_denied": []}
