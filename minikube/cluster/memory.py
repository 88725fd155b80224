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
SLOW_PASS_SECONDS = 0.003
LARGE_IMPORT = 50  # Modules.
# While objects pour into the store, passes are slow and find nothing. So many in a row are left out, but none after
# a pass that found garbage.
LARGE_GROWTH, PASSES_SKIPPED, LITTLE_GARBAGE = 50_000, 3, 100  # Blocks, passes and objects.
# Memory is given back at the next calm moment after so much work, or once the heap is down to this part of its peak.
CPU_SECONDS_BETWEEN_RETURNS, SHRUNK = 2, 0.97
CPU_SECONDS_BETWEEN_COUNTS = 0.01  # Counting walks the heap, which would be much of what an idle daemon does.
# A full pass is the only one that frees frozen cycles. It stalls requests, so it is rare, and waits for a calm moment
# unless the heap has grown by this factor since the last one.
CPU_SECONDS_BETWEEN_FULL_PASSES, FULL_PASS_SHARE, GROWN = 60, 0.005, 1.5


async def collect_periodically() -> None:
    """For a process that has started up with the collector disabled, and leaves it so."""
    gc.freeze()
    passed_at = returned_at = counted_at = time.process_time()
    full_pass_due, live_blocks = passed_at + CPU_SECONDS_BETWEEN_FULL_PASSES, sys.getallocatedblocks()
    peak, calm, modules = 0, True, len(sys.modules)
    blocks, may_skip = live_blocks, PASSES_SKIPPED
    while True:
        period, began = CALM_PERIOD_SECONDS if calm else BUSY_PERIOD_SECONDS, time.process_time()
        await asyncio.sleep(period)
        now = time.process_time()
        calm = now - began < period * CALM_SHARE
        if now - passed_at > CPU_SECONDS_BETWEEN_PASSES:
            if len(sys.modules) > modules + LARGE_IMPORT:
                gc.freeze()  # What a library makes as it loads is there for good, and a pass would stall requests.
            elif may_skip and sys.getallocatedblocks() > blocks + LARGE_GROWTH:
                gc.freeze()
                may_skip -= 1
            else:
                may_skip = PASSES_SKIPPED if collect_recent() < LITTLE_GARBAGE else 0
            modules, blocks = len(sys.modules), sys.getallocatedblocks()
            passed_at, peak = time.process_time(), max(peak, blocks)
        if now > full_pass_due and (calm or sys.getallocatedblocks() > live_blocks * GROWN):
            interval = max(CPU_SECONDS_BETWEEN_FULL_PASSES, collect_all() / FULL_PASS_SHARE)
            full_pass_due, live_blocks = now + interval, sys.getallocatedblocks()
        if calm and now - counted_at > CPU_SECONDS_BETWEEN_COUNTS:
            counted_at = now
            if now - returned_at > CPU_SECONDS_BETWEEN_RETURNS or sys.getallocatedblocks() < peak * SHRUNK:
                return_to_system()
                returned_at, peak = time.process_time(), sys.getallocatedblocks()


def collect_recent() -> int:
    """Returns how many objects were garbage."""
    began = time.thread_time()
    garbage = gc.collect()
    if time.thread_time() - began > SLOW_PASS_SECONDS:
        gc.freeze()
    return garbage


def collect_all() -> float:
    """Cycles that were in use when they were frozen may be garbage by now. Returns the processor time that it took."""
    began = time.thread_time()
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return time.thread_time() - began


def return_to_system() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc otherwise keeps what is freed mid-heap.
        trim(0)
