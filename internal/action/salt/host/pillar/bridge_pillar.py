"""Gives Salt the pillar that the bastion made. No renderer sees it."""

import base64
import json
from typing import Any

TAG = "\0"  # data.go describes the format


def _decode(pairs: "list[tuple[str, Any]]") -> Any:
    if pairs and pairs[0][0] == TAG + "bytes":
        return base64.b64decode(pairs[0][1])
    if pairs and pairs[0][0] == TAG + "float":
        return float(pairs[0][1])
    return {json.loads(k[1:]) if k.startswith(TAG) else k: v for k, v in pairs}


def ext_pillar(_minion_id: str, _pillar: Any, path: str) -> Any:
    """Returns the data in a file."""
    with open(path, encoding="utf-8") as file:
        return json.load(file, object_pairs_hook=_decode)
