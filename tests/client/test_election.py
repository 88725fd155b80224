import asyncio
from functools import partial

import pytest

from minikube.api.resource import Key
from minikube.api.resources import LEASES
from minikube.client.election import LEASE_SECONDS, lead
from minikube.cluster.partition import SeverableClient

LEASE = Key("kube-system", "test")


@pytest.mark.looptime
async def test_a_leader_that_is_cut_off_stands_down_before_another_takes_over(api, start):
    working, most_at_once = set(), 0

    async def work(identity):
        nonlocal most_at_once
        working.add(identity)
        most_at_once = max(most_at_once, len(working))
        try:
            await asyncio.Event().wait()
        finally:
            working.remove(identity)

    lines = {identity: SeverableClient(api) for identity in "ab"}
    for identity, line in lines.items():
        start(lead(line, LEASE, identity, partial(work, identity)))
    await asyncio.sleep(60)

    for _ in range(2):
        (leader,) = working
        lines[leader].severed = True
        await asyncio.sleep(LEASE_SECONDS + 5)
        lines[leader].severed = False
        await asyncio.sleep(60)
        assert working == lines.keys() - {leader}
    assert most_at_once == 1
    assert (await api.get(LEASES, LEASE))["spec"]["leaseTransitions"] == 2
