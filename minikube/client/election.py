"""Leader election by Lease, as Kubernetes' components do it.

Machines' clocks are never compared: a lease has expired when this process has seen it unchanged for its whole
duration. The leader stops sooner than that, so two never work at once.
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
RENEW_DEADLINE_SECONDS = 9
RETRY_SECONDS = 1.5
RELEASE_SECONDS = 2


async def lead(client: Client, lease: Key, identity: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `work` whenever, and only while, this process holds the lease."""
    elector = LeaderElector(client, lease, identity)
    try:
        await _run_while_leading(elector, work)
    finally:
        await elector.release()  # The work has ended, so a successor need not wait for the lease to expire.


async def _run_while_leading(elector: "LeaderElector", work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    identity, lease, loop = elector.identity, elector.key, asyncio.get_running_loop()
    while True:
        attempted = loop.time()
        if await elector.try_acquire_or_renew():
            log.info("%s now leads %s", identity, lease)
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout_at(attempted + RENEW_DEADLINE_SECONDS) as renew_deadline,
                    asyncio.TaskGroup() as tasks,
                ):
                    tasks.create_task(work())
                    while True:
                        await asyncio.sleep(RETRY_SECONDS)
                        attempted = loop.time()
                        if await elector.try_acquire_or_renew():
                            renew_deadline.reschedule(attempted + RENEW_DEADLINE_SECONDS)
            log.warning("%s could not renew %s, and stops leading", identity, lease)
        await asyncio.sleep(RETRY_SECONDS)


class LeaderElector:
    def __init__(self, client: Client, key: Key, identity: str) -> None:
        self._client = client
        self.key = key
        self.identity = identity
        self._seen: LeaseSpec = {}
        self._seen_since = 0.0

    async def try_acquire_or_renew(self) -> bool:
        try:
            try:
                lease = await self._client.get(LEASES, self.key)
            except NotFound:
                lease = {"metadata": {"namespace": self.key.namespace, "name": self.key.name}}
                lease["spec"] = self._acquired({})
                await self._client.create(LEASES, lease)
                return True
            if not self._is_free(spec := lease.get("spec", {})):
                return False
            lease = {**lease, "spec": self._acquired(spec)}
            await self._client.update(LEASES, lease)
        except (ApiError, Unreachable) as error:
            log.info("cannot take %s: %s", self.key, error)
            return False
        return True

    async def release(self) -> None:
        try:
            async with asyncio.timeout(RELEASE_SECONDS):
                lease = await self._client.get(LEASES, self.key)
                if lease.get("spec", {}).get("holderIdentity") == self.identity:
                    lease = {**lease, "spec": {**lease["spec"], "holderIdentity": ""}}
                    await self._client.update(LEASES, lease)
        except (ApiError, Unreachable, TimeoutError) as error:
            log.info("cannot release %s, so it is left to expire: %r", self.key, error)

    def _is_free(self, spec: LeaseSpec) -> bool:
        now = asyncio.get_running_loop().time()
        if spec != self._seen:
            self._seen, self._seen_since = spec, now
        expired = now - self._seen_since > spec.get("leaseDurationSeconds", 0)
        return expired or spec.get("holderIdentity", "") in ("", self.identity)

    def _acquired(self, spec: LeaseSpec) -> LeaseSpec:
        now = clock.micro_timestamp()
        renewed: LeaseSpec = {**spec, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        if spec.get("holderIdentity") == self.identity:
            return renewed
        transitions = spec.get("leaseTransitions", -1) + 1
        return {**renewed, "holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
