import asyncio
import itertools
import time
from collections import Counter

import pytest

from minikube.client import pacing


@pytest.fixture
async def rounds(start):
    """How many times the event loop has gone round, in a list of one."""

    async def count():
        while True:
            await asyncio.sleep(0)
            counted[0] += 1

    counted = [0]
    start(count())
    return counted


async def test_waiting_tasks_are_admitted_in_order_and_a_few_in_each_round(rounds):
    async def work(number):
        await pacing.turn("writes")
        done[number] = rounds[0]

    done = {}
    await asyncio.gather(*map(work, range(200)))

    assert list(done) == list(range(200))
    assert max(Counter(done.values()).values()) <= 2 * pacing.TURNS_PER_ROUND["writes"]


async def test_a_full_lane_delays_no_other_and_cancelled_tasks_delay_nobody():
    crowd = [asyncio.create_task(pacing.turn("watches")) for _ in range(2000)]
    await asyncio.sleep(0)

    await pacing.turn("writes")
    assert not crowd[-1].done()

    for task in crowd[:-1]:
        task.cancel()
    await crowd[-1]


async def test_tasks_in_lockstep_take_each_stage_together_and_one_that_is_alone_never_waits(rounds):
    async def work():
        with lockstep:
            await asyncio.sleep(0)
            for stage in "abc":
                await lockstep.next_stage()
                stages.append(stage)
            await asyncio.sleep(0)

    lockstep, stages = pacing.Lockstep(), []
    await asyncio.gather(work(), work(), work())
    assert "".join(stages) == "aaabbbccc"

    before = rounds[0]
    with lockstep:
        await lockstep.next_stage()
    assert rounds[0] == before


async def test_a_large_collection_is_filtered_as_it_was_while_others_run(rounds):
    numbers, seen_in = set(range(5 * pacing.BATCH_SIZE)), set()

    def keep(number):
        seen_in.add(rounds[0])
        numbers.clear()
        return number % 2

    assert len(await pacing.filtered(numbers, keep)) == 5 * pacing.BATCH_SIZE // 2
    assert len(seen_in) == 5


@pytest.mark.looptime
@pytest.mark.parametrize(("cpu_seconds", "lulls"), [(0, 1), (pacing.IDLE_SECONDS, pacing.IDLE_CHECKS)])
async def test_work_that_can_wait_gives_way_to_a_busy_loop_but_not_for_ever(monkeypatch, cpu_seconds, lulls):
    monkeypatch.setattr(time, "thread_time", itertools.count(0, cpu_seconds).__next__)
    began = asyncio.get_running_loop().time()

    await pacing.until_idle()

    assert asyncio.get_running_loop().time() - began == pytest.approx(lulls * pacing.IDLE_SECONDS)
