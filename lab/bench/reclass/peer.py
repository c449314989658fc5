"""Resolve every node of a model with Python reclass, and print the time and the result.

One storage serves all nodes, so each class is parsed once. That is reclass at
its fastest: its Salt adapter opens the model again for each node.
"""

import json
import sys
import time

from reclass import get_storage
from reclass.core import Core
from reclass.settings import Settings


def main(model: str) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    storage = get_storage("yaml_fs", f"{model}/nodes", f"{model}/classes", False)
    core = Core(storage, None, Settings({}))
    nodes = {
        name: core.nodeinfo(name)["parameters"] for name in storage.enumerate_nodes()
    }
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    json.dump({"wall": wall, "cpu": cpu, "nodes": nodes}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
