import subprocess
import sys

# In a process of its own, since it changes how the interpreter collects.
PROGRAM = """
import asyncio, gc, time, weakref
from minikube.cluster import memory

class Knot:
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
    tidying = asyncio.create_task(memory.keep_tidy())
    await asyncio.sleep(0)
    stored = [[number] for number in range(1_000_000)]
    await work_until(lambda: gc.get_freeze_count() > len(stored))
    knot = weakref.ref(Knot())
    await work_until(lambda: knot() is None)
    print(len(gc.get_objects()))

asyncio.run(main())
"""


def test_cycles_are_collected_by_passes_that_skip_a_large_heap():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=120, check=True)

    assert int(done.stdout) < 10_000
