import asyncio

import pytest

from minikube.client.deadlines import Deadlines

pytestmark = pytest.mark.looptime


async def seconds_until_timeout(deadlines, seconds):
    began = asyncio.get_running_loop().time()
    with pytest.raises(TimeoutError), deadlines.within(seconds):
        await asyncio.sleep(1000)
    assert not asyncio.current_task().cancelling()
    return asyncio.get_running_loop().time() - began


async def test_each_block_times_out_at_its_own_time_in_whatever_order_they_began():
    deadlines = Deadlines()
    with deadlines.within(1):
        pass

    waited = await asyncio.gather(*(seconds_until_timeout(deadlines, seconds) for seconds in (60, 5, 600, 5)))

    assert waited == pytest.approx([60, 5, 600, 5])
    assert await seconds_until_timeout(deadlines, 7) == pytest.approx(7)


async def test_a_deadline_that_has_ended_or_was_lifted_cancels_nothing():
    deadlines = Deadlines()
    with deadlines.within(1) as ended:
        pass
    with deadlines.within(2) as lifted:
        lifted.lift()
        await asyncio.sleep(10)

    assert not ended.expired
    assert not lifted.expired


async def test_of_nested_deadlines_that_expire_together_the_outer_one_raises():
    async def inner():
        try:
            with deadlines.within(5):
                await asyncio.sleep(1000)
        except TimeoutError:
            pytest.fail("the outer block would have gone on")

    deadlines = Deadlines()
    with pytest.raises(TimeoutError), deadlines.within(5):
        await inner()


async def test_a_task_that_is_cancelled_as_its_deadline_expires_stays_cancelled():
    async def work():
        with Deadlines().within(5) as deadline:
            deadline.expire()
            task.cancel()
            await asyncio.sleep(1)

    await asyncio.wait([task := asyncio.create_task(work())])

    assert task.cancelled()
