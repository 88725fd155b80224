"""Collecting cycles without stalling requests, and giving freed memory back to the system.

Python's own schedule does not suit a large heap. A full pass reads every stored object, and even a young one
can: it is set off by allocations less deallocations, so objects that replace others pile up uncounted.
Here passes follow the processor time spent, and whatever has made one slow is frozen, so that the next skips it.
Frozen objects are still freed by their reference counts, which is all that stored objects need.
"""

import asyncio
import ctypes
import gc
import sys
import time

BUSY_PERIOD_SECONDS, CALM_PERIOD_SECONDS = 0.25, 1
CALM_SHARE = 0.1  # Of one core.
CPU_SECONDS_BETWEEN_PASSES = 0.2
SLOW_PASS_SECONDS = 0.015
SHRUNK = 0.95  # Of the most blocks that were in use since memory was last given back.


async def keep_tidy() -> None:
    """For a process that has started up with the collector disabled, and leaves it so."""
    gc.freeze()
    passed_at, peak, calm, settled = time.process_time(), 0, True, True
    while True:
        period, began = CALM_PERIOD_SECONDS if calm else BUSY_PERIOD_SECONDS, time.process_time()
        await asyncio.sleep(period)
        now = time.process_time()
        calm = now - began < period * CALM_SHARE
        if now - passed_at > CPU_SECONDS_BETWEEN_PASSES:
            collect_recent()
            passed_at, peak, settled = time.process_time(), max(peak, sys.getallocatedblocks()), False
        elif calm and not settled:
            settled = True
            if sys.getallocatedblocks() < peak * SHRUNK:
                give_back()
                peak = 0


def collect_recent() -> None:
    began = time.thread_time()
    gc.collect()
    if time.thread_time() - began > SLOW_PASS_SECONDS:
        gc.freeze()


def give_back() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc otherwise keeps what is freed mid-heap.
        trim(0)
