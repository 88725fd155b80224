import subprocess
import sys

import pytest

# In a process of its own, since it changes how the interpreter collects.
PROGRAM = """
import asyncio, gc, time, weakref
from minikube.cluster import memory

class Cycle:
    def __init__(self):
        self.itself = self

async def work_until(check):
    while not check():
        began = time.process_time()
        while time.process_time() - began < 0.05:
            pass
        await asyncio.sleep(0)

async def main():
    gc.disable()
    collecting = asyncio.create_task(memory.collect_periodically())
    await asyncio.sleep(0)
    stored = [[number] for number in range(1_000_000)]
    await work_until(lambda: gc.get_freeze_count() > len(stored))
    cycle = weakref.ref(Cycle())
    await work_until(lambda: cycle() is None)
    print(len(gc.get_objects()))

asyncio.run(main())
"""


def test_cycles_are_collected_by_passes_that_skip_a_large_heap():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=120, check=True)

    assert int(done.stdout) < 10_000


IMPORTING_PROGRAM = """
import asyncio, gc, time
from minikube.cluster import memory

async def main():
    spent, passes = 0, []
    time.process_time = lambda: spent
    gc.disable()
    gc.callbacks.append(lambda *_: passes.append(1))
    collecting = asyncio.create_task(memory.collect_periodically())
    await asyncio.sleep(0)
    import fastapi
    spent = 1
    while any(each is fastapi.FastAPI for each in gc.get_objects()):
        await asyncio.sleep(0.1)
    assert not passes

asyncio.run(main())
"""


def test_a_large_library_is_frozen_without_a_pass():
    assert subprocess.run([sys.executable, "-c", IMPORTING_PROGRAM], timeout=120).returncode == 0


FROZEN_PROGRAM = """
import asyncio, gc, sys, time, weakref
from minikube.cluster import memory

class Cycle:
    def __init__(self):
        self.itself = self

async def main():
    spent = 0
    time.process_time = lambda: spent
    gc.disable()
    collecting = asyncio.create_task(memory.collect_periodically())
    await asyncio.sleep(0)
    stored, cycle = [[number] for number in range(500_000)], Cycle()
    gc.freeze()
    cycle, spent = weakref.ref(cycle), 100
    async with asyncio.timeout(20):
        while cycle():
            spent += float(sys.argv[1])
            await asyncio.sleep(0.05)

asyncio.run(main())
"""


@pytest.mark.parametrize("load", ["0", "0.05"], ids=["idle", "busy"])
def test_a_cycle_that_was_frozen_in_a_large_heap_is_collected(load):
    assert subprocess.run([sys.executable, "-c", FROZEN_PROGRAM, load], timeout=120).returncode == 0


GROWING_PROGRAM = """
import asyncio, gc, sys, time
from minikube.cluster import memory

async def main():
    rounds, stored, passes = 0, [], set()

    async def work(_seconds):
        nonlocal rounds
        if rounds == 8:
            print(*sorted(passes))
            sys.exit()
        rounds += 1
        stored.append([[] for _ in range(100_000)])
        for _ in range(int(sys.argv[1])):
            cycle = []
            cycle.append(cycle)

    time.process_time, asyncio.sleep = lambda: rounds, work
    gc.disable()
    gc.callbacks.append(lambda *_: passes.add(rounds))
    await memory.collect_periodically()

asyncio.run(main())
"""


@pytest.mark.parametrize(("cycles", "passes"), [("0", "4 8"), ("1000", "4 5 6 7 8")], ids=["clean", "garbage"])
def test_a_growing_heap_is_spared_passes_only_until_one_finds_garbage(cycles, passes):
    program = [sys.executable, "-c", GROWING_PROGRAM, cycles]

    assert subprocess.run(program, capture_output=True, text=True, timeout=120, check=True).stdout.strip() == passes
