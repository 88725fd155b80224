"""The process beside an intercepting program. It follows the Service's pods, and renews the account's token."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.address_plan import AddressPlan
from minikube.api.errors import MkubeError, NotFound
from minikube.api.meta import is_deleting, is_true, labels_of
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, PODS, SERVICE_ACCOUNTS, SERVICES
from minikube.client import relay
from minikube.client.context import Context, open_context
from minikube.client.http import HttpClient
from minikube.client.kubeconfig import ClientConfig
from minikube.client.protocol import Client, Scope
from minikube.client.tasks import first_of
from minikube.cluster import control
from minikube.cluster.folder import Folder
from minikube.cluster.pod_namespaces import is_local, netns_of
from minikube.controllers.endpoints import members
from minikube.kubelet.volumes.files import File, write_atomically
from minikube.kubelet.waiting import wait
from minikube.network.addresses import is_real
from minikube.network.diversion import Diversion, DivertedPort
from minikube.network.errors import NetworkError
from minikube.runtime import namespaces
from minikube.runtime.processes import Identity

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, Service

log = logging.getLogger(__name__)

ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TOKEN_SECONDS = 3600
RENEW_SECONDS = 60  # Often, because a sleeping laptop's timers stand still while its token ages.
# No event says that a starting pod has its network, and it should be diverted before it turns Ready.
STARTING_SECONDS = 0.02
RETRY_SECONDS = 1


@dataclass(frozen=True)
class Intercept:
    folder: Folder
    addresses: AddressPlan
    service: Key
    pod: Pod  # The one whose variables, address and account the program has.
    has_token: bool
    published: Mapping[socket.socket, int]  # Listeners on the machine, each with the program's port behind it.


class Companion:
    def __init__(self, intercept: Intercept, program_netns: str) -> None:
        self._program_netns = program_netns
        self._intercept = intercept
        # This process's namespace is the router. /proc/self is the main thread, which enters no other.
        self._diversion = Diversion(
            "/proc/self/ns/net", program_netns, intercept.pod["status"]["podIP"], intercept.addresses.pods
        )
        self._changed = asyncio.Event()
        self._changed_at = 0.0
        self._last: list[Pod] = []  # The pods of the last pass.

    async def run(self, program: int, on_ready: Callable[[], None]) -> None:
        """Until the process of the pidfd `program` ends."""
        ended, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_exit() -> None:
            loop.remove_reader(program)
            ended.set()

        loop.add_reader(program, on_exit)
        namespace, name = self._intercept.service
        scopes = {PODS: Scope(namespace), SERVICES: Scope(namespace, fields=f"metadata.name={name}")}
        async with (
            HttpClient(ClientConfig(socket=self._intercept.folder.api_socket)) as client,
            open_context(client, scopes) as context,  # type: ignore[arg-type]
        ):
            try:
                await first_of(ended.wait(), self._serve(context, on_ready))
            finally:
                await self._diversion.stop()

    async def _serve(self, context: Context, on_ready: Callable[[], None]) -> None:
        services, all_pods = await context.informer(SERVICES), await context.informer(PODS)
        await self._diversion.start()
        async with asyncio.TaskGroup() as tasks:
            if self._intercept.has_token:
                await self._write_token(context.client)
                tasks.create_task(self._renew_token(context.client))
            for listener, port in self._intercept.published.items():
                tasks.create_task(relay.relay_streams(listener, partial(_dial_program, self._program_netns, port)))
            with services.subscription(self._on_change), all_pods.subscription(self._on_change):
                delay, problems = await self._sync(context)
                if problems:
                    raise MkubeError(f"cannot intercept service/{self._intercept.service.name}: {min(problems)}")
                on_ready()
                while True:
                    await wait(self._changed, delay)
                    known, (delay, problems) = problems, await self._sync(context)
                    for problem in problems - known:
                        log.warning("%s", problem)

    def _on_change(self, *_: object) -> None:
        self._changed.set()
        self._changed_at = time.monotonic()

    async def _sync(self, context: Context) -> tuple[float, set[str]]:
        """Divert the Service's present pods. Returns when to look again, and what went wrong."""
        folder, key = self._intercept.folder, self._intercept.service
        service = (await context.informer(SERVICES)).get(key)
        present = {pod["metadata"]["uid"]: pod for pod in (await context.informer(PODS)).all()}
        # A pod that is deleted by force runs on for a moment, and still gets traffic.
        ending = [pod for pod in self._last if pod["metadata"]["uid"] not in present and netns_of(folder, pod)]
        selected = self._last = [*self._selected(service, present.values()), *ending] if service else []
        problems = set() if service else {f"service/{key.name} has been deleted"}
        delay, ports = RETRY_SECONDS if ending else float("inf"), {}
        for pod in selected:
            assert service
            try:
                if netns := await self._link(pod):
                    ports[netns] = self._ports(service, pod)
                elif is_local(folder, pod) and not is_deleting(pod):
                    quiet = time.monotonic() - self._changed_at
                    delay = min(delay, RETRY_SECONDS, max(STARTING_SECONDS, quiet / 100))
            except (NetworkError, OSError) as error:
                problems.add(f"pod/{pod['metadata']['name']} keeps its traffic: {error}")
                delay = min(delay, RETRY_SECONDS)
        try:
            await self._diversion.divert(ports)
        except (NetworkError, OSError) as error:
            problems.add(f"{error}; it needs Linux 5.13 with the modules nft_nat and nft_socket")
            delay = min(delay, RETRY_SECONDS)
        if ports and not any(pods.is_ready(pod) and not is_deleting(pod) for pod in selected):
            await self._publish_unready()
            delay = min(delay, RETRY_SECONDS)  # A new daemon must be told again.
        return delay, problems

    def _selected(self, service: Service, candidates: Iterable[Pod]) -> list[Pod]:
        """The program's own pod comes first while it lasts, and those that are being deleted come last."""
        selector, own = members.selector_of(service).items(), self._intercept.pod["metadata"]["uid"]
        found = [p for p in candidates if selector and selector <= labels_of(p).items()]
        unfinished = (pod for pod in found if not pods.is_finished(pod))
        return sorted(unfinished, key=lambda pod: (is_deleting(pod), pod["metadata"]["uid"] != own))

    async def _link(self, pod: Pod) -> str | None:
        """Its network namespace, or None while it has no network."""
        folder = self._intercept.folder
        if pod["spec"].get("hostNetwork"):
            raise NetworkError("it has hostNetwork, so its ports are its node's; turn that off to intercept it")
        if not is_local(folder, pod) and pods.is_ready(pod) and is_real(pod["status"].get("podIP", "")):
            raise NetworkError(f"its node {pod['spec']['nodeName']} is not running on this machine; move it here")
        node = pod["status"].get("hostIP", "") if is_true(pod, "PodReadyToStartContainers") else ""
        with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            if (netns := netns_of(folder, pod)) and (
                netns in self._diversion or await self._diversion.add(netns, node)
            ):
                return netns
        return None

    def _ports(self, service: Service, pod: Pod) -> frozenset[DivertedPort]:
        own = {port["name"]: port["port"] for port in members.ports_of(service, self._intercept.pod)}
        return frozenset(
            DivertedPort(port["protocol"], port["port"], own.get(port["name"], port["port"]))
            for port in members.ports_of(service, pod)
        )

    async def _publish_unready(self) -> None:
        """A pod that crashes or fails its probe can still pass traffic on, so have the Service use it."""
        ask = partial(control.ask, self._intercept.folder, "intercept", timeout=RETRY_SECONDS)
        try:
            await asyncio.to_thread(ask, service=self._intercept.service, process=Identity.of(os.getpid()))
        except MkubeError as error:
            log.debug("the daemon will be told later: %s", error)

    async def _renew_token(self, client: Client) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            try:
                await self._write_token(client)
            except NotFound as error:
                log.warning("cannot renew the account's token: %s", error)
            except MkubeError as error:
                log.debug("the token will be renewed later: %s", error)

    async def _write_token(self, client: Client) -> None:
        """It is not bound to the pod, so that it outlasts a rollout."""
        namespace = self._intercept.service.namespace
        account = Key(namespace, self._intercept.pod["spec"].get("serviceAccountName") or "default")
        spec = {"expirationSeconds": TOKEN_SECONDS}
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec}
        token = (await client.subresource("POST", SERVICE_ACCOUNTS, account, "token", request))["status"]["token"]
        authority = (await client.get(CONFIG_MAPS, Key(namespace, "kube-root-ca.crt")))["data"]["ca.crt"]
        texts = {"token": token, "ca.crt": authority, "namespace": namespace}
        write_atomically(ACCOUNT_FOLDER, {name: File(text.encode(), 0o644) for name, text in texts.items()}, None)


async def _dial_program(netns: str, port: int, _client: namespaces.Address) -> socket.socket:
    return await namespaces.connect(("127.0.0.1", port), netns=netns)
