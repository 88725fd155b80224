"""`mkube why`, asked from inside the daemon, for the dashboard."""

import asyncio
import time
from collections.abc import Iterable, Mapping

from minikube import diagnose
from minikube.api.resource import Object
from minikube.client.kubeconfig import ClientConfig
from minikube.client.protocol import Client
from minikube.cluster.folder import Folder
from minikube.cluster.full_disk import why_full
from minikube.dashboard.source import Subject
from minikube.diagnose.listeners import by_exec

PORTS_SECONDS = 10  # Reading a pod's ports runs a program in it, so they are remembered for this long.

Ports = Mapping[int, bool] | None


class Diagnosis:
    def __init__(self, folder: Folder, client: Client) -> None:
        self._folder, self._client = folder, client
        self._ports: dict[str, tuple[float, Ports]] = {}  # By the pod's uid, with when they were read.

    async def why(self, subject: Subject | None) -> list[diagnose.Finding]:
        """Reading ports blocks, and needs this daemon to answer. So a first pass only notes whose are wanted."""
        oldest = time.monotonic() - PORTS_SECONDS
        self._ports = {uid: reading for uid, reading in self._ports.items() if reading[0] > oldest}
        known = {uid: ports for uid, (_, ports) in self._ports.items()}
        wanted: dict[str, Object] = {}

        def listeners(pod: Object) -> Ports:
            if (uid := pod["metadata"]["uid"]) not in known:
                wanted[uid] = pod
            return known.get(uid)

        async def ask() -> list[diagnose.Finding]:
            if subject:
                return await diagnose.why_object(self._client, *subject, listeners)
            return await diagnose.why(self._client, "", listeners)

        findings = await ask()
        if wanted:
            read = await asyncio.to_thread(self._read_ports, wanted.values())
            self._ports |= {uid: (time.monotonic(), ports) for uid, ports in read.items()}
            known |= read
            findings = await ask()
        return [*await why_full(self._folder, self._client), *findings]

    def _read_ports(self, pods: Iterable[Object]) -> dict[str, Ports]:
        listeners = by_exec(ClientConfig(socket=self._folder.api_socket))
        return {pod["metadata"]["uid"]: listeners(pod) for pod in pods}
