"""Leader election by Lease, as Kubernetes' components do it.

Machines' clocks are never compared: a lease has lapsed when this process has seen it unchanged for its whole
duration. The leader stands down sooner than that, so two never work at once.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from minikube.api import clock
from minikube.api.errors import ApiError, NotFound, Unreachable
from minikube.api.resource import Key
from minikube.api.resources import LEASES
from minikube.api.types.coordination import LeaseSpec
from minikube.client.protocol import Client

log = logging.getLogger(__name__)

LEASE_SECONDS = 12
STAND_DOWN_SECONDS = 9
RETRY_SECONDS = 1.5
RELEASE_SECONDS = 2


async def lead(client: Client, lease: Key, identity: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `work` whenever, and only while, this process holds the lease."""
    candidate = Candidate(client, lease, identity)
    try:
        await _stand_for(candidate, work)
    finally:
        await candidate.release()  # The work has ended, so a successor need not wait for the lease to lapse.


async def _stand_for(candidate: "Candidate", work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    identity, lease, loop = candidate.identity, candidate.key, asyncio.get_running_loop()
    while True:
        asked = loop.time()
        if await candidate.try_to_hold():
            log.info("%s now leads %s", identity, lease)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(asked + STAND_DOWN_SECONDS) as term, asyncio.TaskGroup() as tasks:
                    tasks.create_task(work())
                    while True:
                        await asyncio.sleep(RETRY_SECONDS)
                        asked = loop.time()
                        if await candidate.try_to_hold():
                            term.reschedule(asked + STAND_DOWN_SECONDS)
            log.warning("%s could not renew %s, and stands down", identity, lease)
        await asyncio.sleep(RETRY_SECONDS)


class Candidate:
    def __init__(self, client: Client, key: Key, identity: str) -> None:
        self._client = client
        self.key = key
        self.identity = identity
        self._seen: LeaseSpec = {}
        self._seen_since = 0.0

    async def try_to_hold(self) -> bool:
        try:
            try:
                lease = await self._client.get(LEASES, self.key)
            except NotFound:
                lease = {"metadata": {"namespace": self.key.namespace, "name": self.key.name}}
                lease["spec"] = self._held({})
                await self._client.create(LEASES, lease)
                return True
            if not self._is_free(spec := lease.get("spec", {})):
                return False
            lease = {**lease, "spec": self._held(spec)}
            await self._client.update(LEASES, lease)
        except (ApiError, Unreachable) as error:
            log.info("cannot take %s: %s", self.key, error)
            return False
        return True

    async def release(self) -> None:
        with suppress(ApiError, Unreachable, TimeoutError):
            async with asyncio.timeout(RELEASE_SECONDS):
                lease = await self._client.get(LEASES, self.key)
                if lease.get("spec", {}).get("holderIdentity") == self.identity:
                    lease = {**lease, "spec": {**lease["spec"], "holderIdentity": ""}}
                    await self._client.update(LEASES, lease)

    def _is_free(self, spec: LeaseSpec) -> bool:
        now = asyncio.get_running_loop().time()
        if spec != self._seen:
            self._seen, self._seen_since = spec, now
        lapsed = now - self._seen_since > spec.get("leaseDurationSeconds", 0)
        return lapsed or spec.get("holderIdentity", "") in ("", self.identity)

    def _held(self, spec: LeaseSpec) -> LeaseSpec:
        now = clock.micro_timestamp()
        renewed: LeaseSpec = {**spec, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        if spec.get("holderIdentity") == self.identity:
            return renewed
        transitions = spec.get("leaseTransitions", -1) + 1
        return {**renewed, "holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
