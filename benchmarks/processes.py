"""What processes cost, as the kernel counts it."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def running() -> set[int]:
    return {int(entry) for entry in os.listdir("/proc") if entry.isdigit()}


def command_line(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
    return ""


def named(program: str) -> list[int]:
    return [pid for pid in running() if command_line(pid).startswith(f"{program} ")]


def age(pid: int) -> float:
    """Seconds since it started."""
    with suppress(OSError):
        ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
        return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return 0


def memory(pids: Iterable[int]) -> float:
    """PSS in MiB: a page that several processes share is counted once."""
    kibibytes = 0
    for pid in pids:
        with suppress(OSError):
            found = re.search(r"^Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
            kibibytes += int(found[1]) if found else 0
    return kibibytes / 1024


def cpu_seconds(pids: Iterable[int]) -> float:
    """To the nanosecond. The ticks of /proc/PID/stat are too coarse for an idle process."""
    seconds = 0.0
    for pid in pids:
        with suppress(OSError):
            seconds += time.clock_gettime(~pid << 3 | 2)  # The clock that clock_getcpuclockid(3) names.
    return seconds


def cpu_seconds_of_children(pids: Iterable[int]) -> float:
    """Of those that have ended, which the kernel gives only in ticks."""
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
