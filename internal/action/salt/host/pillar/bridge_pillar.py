"""Gives Salt the pillar that the bastion made. No renderer sees it."""

import json
from typing import Any

import bridge_data  # Salt puts its folder on the path while it loads a module


def ext_pillar(_minion_id: str, _pillar: Any, path: str) -> Any:
    """Returns the data in a file."""
    with open(path, encoding="utf-8") as file:
        return json.load(file, object_pairs_hook=bridge_data.decode)
