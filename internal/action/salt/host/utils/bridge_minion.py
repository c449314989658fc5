"""Finds a state run that is not bridge's, by the job files that Salt itself goes by.

Salt's own reader is of no use here, since it deletes the files that it distrusts.
"""

import contextlib
import os
import pathlib
import time
from typing import Any

import salt.config
import salt.utils.msgpack

CLOCK_SLACK = 2  # seconds, for file systems that keep coarse times


def _job_files(config: "dict[str, Any]") -> "list[pathlib.Path]":
    defaults = salt.config.DEFAULT_MINION_OPTS
    paths = {key: config.get(key) or defaults[key] for key in ("root_dir", "cachedir")}
    salt.config.prepend_root_dir(paths, ["cachedir"])
    by_id = "cachedir" in (config.get("append_minionid_config_dirs") or [])
    return sorted(
        pathlib.Path(paths["cachedir"]).glob("*/proc/*" if by_id else "proc/*")
    )


def _is_writer(pid: int, written: float) -> bool:
    """Tells whether a process can have written a job file.

    If it began after the file was written, it has only reused the writer's number.
    """
    process = pathlib.Path("/proc", str(pid))
    ticks = int((process / "stat").read_bytes().rpartition(b")")[2].split()[19])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    is_salt = b"salt" in (process / "cmdline").read_bytes()
    return is_salt and time.time() - age <= written + CLOCK_SLACK


def _describe(file: pathlib.Path) -> str:
    job = salt.utils.msgpack.unpackb(file.read_bytes(), raw=True)
    names = job[b"fun"] if isinstance(job[b"fun"], list) else [job[b"fun"]]
    states = [name.decode() for name in names if name.startswith(b"state.")]
    pid, written = int(job[b"pid"]), file.stat().st_mtime
    if not states or not _is_writer(pid, written):
        return ""
    who = "salt-call" if job.get(b"tgt") == b"salt-call" else "salt-minion"
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(written))
    return f"{who} is running {states[0]}, as process {pid}, since {since}"


def state_run(config: "dict[str, Any]") -> str:
    """Says who is applying states under the host's own config, and since when."""
    for file in _job_files(config):
        # The job may have ended, or its file may be damaged.
        with contextlib.suppress(Exception):
            found = _describe(file)
            if found:
                return found
    return ""
