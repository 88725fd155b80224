import asyncio
from functools import partial

import pytest

from minikube.api.resource import Key
from minikube.api.resources import LEASES
from minikube.client.election import LEASE_SECONDS, lead
from minikube.cluster.partition import PartitionableClient

LEASE = Key("kube-system", "test")


@pytest.mark.looptime
async def test_a_leader_that_is_cut_off_stops_before_another_takes_over(api, start):
    working, most_at_once = set(), 0

    async def work(identity):
        nonlocal most_at_once
        working.add(identity)
        most_at_once = max(most_at_once, len(working))
        try:
            await asyncio.Event().wait()
        finally:
            working.remove(identity)

    lines = {identity: PartitionableClient(api) for identity in "ab"}
    for identity, line in lines.items():
        start(lead(line, LEASE, identity, partial(work, identity)))
    await asyncio.sleep(60)

    for _ in range(2):
        (leader,) = working
        lines[leader].partitioned = True
        await asyncio.sleep(LEASE_SECONDS + 5)
        lines[leader].partitioned = False
        await asyncio.sleep(60)
        assert working == lines.keys() - {leader}
    assert most_at_once == 1
    assert (await api.get(LEASES, LEASE))["spec"]["leaseTransitions"] == 2


@pytest.mark.looptime
async def test_a_leader_that_is_stopped_hands_over_once_its_work_has_ended(api, start):
    story = []

    async def work(identity):
        story.append(f"{identity} begins")
        try:
            await asyncio.Event().wait()
        finally:
            if identity == "a":
                await asyncio.sleep(2)
            story.append(f"{identity} ends")

    first = asyncio.create_task(lead(api, LEASE, "a", partial(work, "a")))
    await asyncio.sleep(1)
    start(lead(api, LEASE, "b", partial(work, "b")))
    await asyncio.sleep(10)

    first.cancel()
    await asyncio.sleep(LEASE_SECONDS / 3)

    assert story == ["a begins", "a ends", "b begins"]
