"""Finds what would apply states on the host beside bridge, or wait for the old master."""

import contextlib
import glob
import os
import pathlib
import re

MINION = re.compile(rb"(\S*python\S* (-\S+ )*)?(\S*/)?salt-minion( |$)")
SALT_CALL = re.compile(rb"^(?![ \t]*#).*(?<![\w.-])salt-call[ \t]", re.MULTILINE)
TIMETABLES = (
    *("/etc/crontab", "/etc/anacrontab", "/etc/cron.*/*"),
    *("/var/spool/cron/*", "/var/spool/cron/*/*", "/etc/systemd/system/*.service"),
)


def _minion_runs() -> bool:
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_bytes().replace(b"\0", b" ")
            # A minion in a container belongs to another host.
            if MINION.match(command) and os.path.samefile(process / "root", "/"):
                return True
    return False


def find() -> str:
    """Says what it found. It quotes no line, since one may hold a secret."""
    found = ["salt-minion is running"] if _minion_runs() else []
    for name in sorted(name for pattern in TIMETABLES for name in glob.glob(pattern)):
        path = pathlib.Path(name)
        with contextlib.suppress(OSError):
            if path.is_file() and SALT_CALL.search(path.read_bytes()):
                found.append(f"{name} calls salt-call")
    return ", and ".join(found)
