"""Writing one pod's status, apart from running the pod, which must go on while the API server is away."""

from __future__ import annotations

import asyncio
import math
from typing import TYPE_CHECKING

from minikube.api import clock, pods
from minikube.api.errors import ApiError, Invalid, Unreachable
from minikube.api.resources import PODS
from minikube.client.backoff import backoff
from minikube.kubelet.host import LivePod
from minikube.kubelet.status import pod_status
from minikube.kubelet.waiting import wait

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, PodStatus

# A status that is only a step on the way is held back, so that a pod that starts promptly is written once.
HOLD_BEFORE_ADDRESS, HOLD = 0.25, 0.05


class Reporter:
    def __init__(self, live: LivePod) -> None:
        self._live = live
        self._stale = asyncio.Event()
        self._settled: tuple[PodStatus, Pod] | None = None  # What was last sent, and the server's form of it.

    def poke(self) -> None:
        self._stale.set()

    async def run(self) -> None:
        """Returns once the final status is written."""
        live, failures, due = self._live, 0, math.inf
        while True:
            pod, now, final = live.pod, clock.now(), live.state.finished
            status = pod_status(pod, live.state)
            if status == pod.get("status") or (status, pod) == self._settled:
                if final:
                    return
                due = math.inf
            else:
                due = min(due, now + _hold(pod, status))
            if (pause := due - now) <= 0:
                if await self._write(pod, status):
                    failures, due = 0, math.inf
                    if final:
                        return
                    continue
                failures += 1
                pause = backoff(failures, first=0.05, longest=2)
            await wait(self._stale, pause)

    async def _write(self, pod: Pod, status: PodStatus) -> bool:
        reported: Pod = {**pod, "status": status}
        try:
            written = await self._live.host.context.client.update(PODS, reported, subresource="status")
        except Invalid as error:  # Sending it again would be in vain, and would keep the pod from being deleted.
            self._live.warning("FailedSync", f"the API server refuses the pod's status: {error}")
            written = pod
        except (ApiError, Unreachable):
            return False  # The watch will bring the news, or the server will recover.
        self._live.see(written)
        self._settled = status, written
        return True


def _hold(pod: Pod, status: PodStatus) -> float:
    reported: Pod = {"status": status}
    if pods.is_finished(reported) or pods.is_ready(reported) != pods.is_ready(pod):
        return 0
    return HOLD if "podIP" in status else HOLD_BEFORE_ADDRESS
