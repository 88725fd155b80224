"""A cluster of its own for a test, driven by plain blocking calls."""

import asyncio
import copy
import json
import os
import shlex
import subprocess
import sys
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PosixPath
from typing import Any, Self, TypeVar

from minikube import diagnose
from minikube.api import readiness
from minikube.api.address_plan import POD_LIMITS, SERVICE_LIMITS, checked_range
from minikube.api.errors import MkubeError, NotFound
from minikube.api.meta import key_of
from minikube.api.resource import Key, Resource
from minikube.api.resources import INGRESSES, NAMESPACES, PODS
from minikube.client import encoding, kubeconfig
from minikube.client.http import HttpClient
from minikube.client.kubeconfig import ClientConfig
from minikube.client.rest import JSON, RestClient
from minikube.client.wire import PATCH_TYPES, check_name
from minikube.cluster import control, lifecycle
from minikube.cluster.config import NodeConfig
from minikube.cluster.folder import Folder, write_private
from minikube.testing import extensions, lifetime, objects, reset, urls
from minikube.testing.checkpoint import Objects
from minikube.testing.logs import recent_logs
from minikube.testing.objects import Manifest

Result = TypeVar("Result")


class KubeconfigPath(PosixPath):
    def split(self, separator: str) -> list[str]:
        """The official client takes its kubeconfig for a string, and calls this on it."""
        return str(self).split(separator)


@dataclass(frozen=True)
class Checkpoint:
    nodes: Mapping[str, Mapping[str, Any]]
    objects: Objects


class Cluster:
    """Starts on entering a `with` block, and leaves nothing behind when the block or this process ends.

    Objects are named as KIND/NAME and looked for in `namespace`. Failures are MkubeError or TimeoutError.
    """

    def __init__(
        self,
        *,
        nodes: int = 1,
        fake_nodes: int = 0,
        control_plane_only: bool = False,
        registry_login: bool = False,
        host_ports: Sequence[int] = (),
        pod_cidr: str = "",
        service_cidr: str = "",
    ) -> None:
        if nodes < 1 and not control_plane_only:
            raise ValueError("a cluster has at least one node, unless it is control_plane_only")
        if nodes > 1 and control_plane_only:
            raise ValueError("a control_plane_only cluster has no real nodes; ask for fake_nodes")
        if not all(isinstance(port, int) and 0 < port < 65536 for port in host_ports):
            raise ValueError("host_ports are numbers from 1 to 65535")
        settings = {
            "ephemeral": True,
            "control_plane_only": control_plane_only,
            "registry_login": registry_login,
            "host_ports": sorted(set(host_ports)),
            "pod_cidr": pod_cidr and checked_range(pod_cidr, POD_LIMITS),
            "service_cidr": service_cidr and checked_range(service_cidr, SERVICE_LIMITS),
        }
        self._options = lifecycle.UpOptions(None if control_plane_only else nodes, fake_nodes, settings=settings)
        self._running: Folder | None = None
        self._cleanup = ExitStack()
        self._isolation = ""  # The namespace of the `isolated` block, with which its URLs end.
        self.namespace = "default"

    def __enter__(self) -> Self:
        self._running = self._cleanup.enter_context(lifetime.temporary(self._options))
        return self

    def __exit__(self, *_: object) -> None:
        self._running = None
        self._cleanup.close()

    @property
    def kubeconfig(self) -> Path:
        """An administrator's, with `namespace` in its context."""
        whole = self._folder.kubeconfig
        if not (path := whole.with_suffix(f".{self.namespace}")).exists():
            settings = kubeconfig.read(whole)
            settings["contexts"][0]["context"]["namespace"] = self.namespace
            write_private(path, json.dumps(settings))
        return KubeconfigPath(path)

    @property
    def env(self) -> dict[str, str]:
        """The variables that point kubectl, helm and mkube at this cluster and `namespace`."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "MKUBE_HOME": str(self._folder.home),
            "MKUBE_CLUSTER": self._folder.name,
            "MKUBE_NAMESPACE": self.namespace,
        }

    @property
    def nodes(self) -> list[str]:
        return list(self._node_states())

    @property
    def limitations(self) -> list[str]:
        """What does not work on this machine, and why, as `mkube up` warns of it."""
        return list(control.ask(self._folder, "status")["warnings"])

    def in_namespace(self, name: str) -> Self:
        """The same cluster, with that `namespace`. Nothing is created or deleted."""
        view = copy.copy(self)
        view.namespace = check_name(name)
        return view

    @contextmanager
    def isolated(self) -> Iterator[Self]:
        """This cluster in a new namespace. Afterwards that is deleted, added nodes are removed and faults undone.

        New webhook configurations, policy bindings and APIServices are deleted too.
        """
        name, before = f"test-{os.urandom(4).hex()}", self._node_states()
        view = self.in_namespace(name)
        view._isolation = name
        self._rest.call("POST", NAMESPACES.path(), {"metadata": {"name": name}})
        kept = extensions.uids(self._rest)
        view.wait("serviceaccount/default", bool)
        try:
            yield view
        finally:
            control.ask(self._folder, "close_forwards", owner=name)
            _end_isolation(self._rest, name, kept)
            self._restore_nodes(before)

    def checkpoint(self) -> Checkpoint:
        """The nodes and objects as they are now, for `reset`."""
        return Checkpoint(self._node_states(), reset.save(self._rest))

    def reset(self, checkpoint: Checkpoint, *, timeout: float = 30) -> None:
        """Undo what was made, changed or deleted since, but for the work of the built-in controllers."""
        __tracebackhide__ = True
        reset.restore_extensions(self._rest, checkpoint.objects)
        self._restore_nodes(checkpoint.nodes)
        reset.restore(self._rest, checkpoint.objects, timeout)

    def apply(self, *manifests: Manifest) -> list[dict[str, Any]]:
        """Each is a dict, YAML text, or the path of a file or folder. Unless all are valid, none is written."""
        applied, server_warnings = objects.apply(self._folder.api_socket, self.namespace, objects.read(manifests))
        for warning in server_warnings:
            warnings.warn(warning, stacklevel=2)
        return applied

    def get(self, target: str) -> dict[str, Any]:
        return self._request("GET", target)

    def get_all(self, kind: str, *, labels: str = "") -> list[dict[str, Any]]:
        """Those in `namespace`, or those of them that match a selector such as "app=web"."""
        resource = objects.find_resource(self._rest, kind)
        return objects.listed(self._rest, resource, self.namespace if resource.namespaced else "", labels)

    def patch(self, target: str, change: Mapping[str, Any], *, subresource: str = "") -> dict[str, Any]:
        """A merge patch, in which None removes a field. With subresource="status" a test can play a controller."""
        return self._request("PATCH", target, change, subresource)

    def delete(self, target: str) -> None:
        """Ask for its deletion. `wait_deleted` waits for that."""
        self._request("DELETE", target, {"propagationPolicy": "Background"})

    def wait(
        self, target: str, until: str | Callable[[dict[str, Any]], object] | None = None, *, timeout: float = 30
    ) -> dict[str, Any]:
        """Return the object once it is ready, or has the phase or condition named, or passes the test given."""
        __tracebackhide__ = True

        def holds(obj: dict[str, Any] | None) -> bool:
            if obj is None:
                return False
            if callable(until):
                with suppress(LookupError):  # The field is not there yet.
                    return bool(until(obj))
                return False
            return readiness.meets(obj, until) if until else readiness.is_ready(obj)

        goal = "pass the test" if callable(until) else f"become {until or 'ready'}"
        return dict(self._wait(target, holds, goal, timeout))

    def wait_deleted(self, target: str, *, timeout: float = 30) -> None:
        __tracebackhide__ = True
        self._wait(target, lambda obj: obj is None, "go away", timeout)

    def url(self, target: str, *, port: int | str | None = None, host: str | None = None, timeout: float = 30) -> str:
        """A URL on 127.0.0.1 for a Service, an Ingress, a Gateway, an HTTPRoute or a pod, once it accepts connections.

        `port` is a number or a name, and `host` one that an Ingress or a route serves. The URL has no final slash,
        and lasts until the test or the cluster ends.
        """
        __tracebackhide__ = True
        obj, deadline = self.get(target), time.monotonic() + timeout
        scheme, number, host = urls.destination(target, obj, port, host)
        asked = {"kind": obj["kind"], "key": key_of(obj), "port": number, "host": host}
        while "waiting" in (answer := control.ask(self._folder, "open_forward", owner=self._isolation, **asked)):
            if time.monotonic() > deadline:
                reasons = f"{answer['waiting']}\n{self.why(target)}".strip()
                raise TimeoutError(f"{target} did not accept a connection within {timeout:g} s: {reasons}")
            time.sleep(0.02)
        return f"{scheme}://127.0.0.1:{answer['port']}"

    def why(self, target: str | None = None) -> str:
        """What `mkube why` says of one object, or of all that is unhealthy in `namespace`. Empty if all is well."""

        async def why(client: HttpClient) -> list[diagnose.Finding]:
            if target is None:
                return await diagnose.why(client, self.namespace)
            return await diagnose.why_object(client, *self._locate(target))

        return diagnose.report(self._call(why))

    def logs(self, target: str | None = None) -> str:
        """What a pod or a workload's pods have printed; or the last lines of every pod in `namespace`."""
        if target is None:
            return self._call(lambda client: recent_logs(client, self.namespace))
        return self.run("logs", "--all-containers", target)

    def run(self, *arguments: str | os.PathLike[str], stdin: str = "", timeout: float = 120) -> str:
        """Any `mkube` command, on this cluster and in `namespace`. Returns its standard output."""
        command, env = [sys.executable, "-P", "-m", "minikube", *arguments], os.environ | self.env
        command_line = shlex.join(["mkube", *map(str, arguments)])
        try:
            done = subprocess.run(command, env=env, input=stdin, capture_output=True, errors="replace", timeout=timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"`{command_line}` did not end within {timeout:g} s") from None
        if done.returncode:
            raise MkubeError(f"`{command_line}` exited with {done.returncode}: {(done.stderr or done.stdout).strip()}")
        return done.stdout

    def load_image(self, archive: str | os.PathLike[str]) -> None:
        """Add a `docker save` or OCI archive to the image cache, which is shared and outlives the cluster."""
        self.run("image", "load", "--", archive)

    def build_image(
        self,
        tag: str,
        context: str | os.PathLike[str] = ".",
        *,
        file: str | os.PathLike[str] | None = None,
        build_args: Mapping[str, str] | None = None,
        target: str | None = None,
        secrets: Mapping[str, str | os.PathLike[str]] | None = None,
        no_cache: bool = False,
        timeout: float = 600,
    ) -> str:
        """Build a folder's Dockerfile into the image cache, and return the tag. `secrets` has a file for each id."""
        flags = [f"--tag={tag}", "--progress=quiet", *["--no-cache"] * no_cache]
        flags += [f"--{name}={value}" for name, value in (("file", file), ("target", target)) if value]
        flags += [f"--build-arg={name}={value}" for name, value in (build_args or {}).items()]
        for name, path in (secrets or {}).items():
            fields = (field.replace('"', '""') for field in (f"id={name}", f"src={path}"))  # The flag is CSV.
            flags.append("--secret=" + ",".join(f'"{field}"' for field in fields))
        self.run("image", "build", *flags, "--", context, timeout=timeout)
        return tag

    def add_node(self, name: str, *, labels: Mapping[str, str] | None = None, fake: bool = False) -> None:
        control.ask(self._folder, "add_nodes", nodes=[asdict(NodeConfig(name, dict(labels or {}), fake=fake))])

    def remove_node(self, name: str) -> None:
        """Its pods are killed."""
        control.ask(self._folder, "remove_node", name=name, now=True)

    def stop_node(self, name: str) -> None:
        """Its pods die, and it turns NotReady once it has been silent for 12 s."""
        control.ask(self._folder, "stop_node", name=name)

    def start_node(self, name: str) -> None:
        control.ask(self._folder, "start_node", name=name)

    def partition_node(self, name: str) -> None:
        """Cut it off from the API and the other nodes. Its pods run on."""
        control.ask(self._folder, "partition_node", name=name)

    def heal_node(self, name: str) -> None:
        control.ask(self._folder, "heal_node", name=name)

    @property
    def _folder(self) -> Folder:
        if self._running is None:
            raise MkubeError("the cluster is not running; use it as `with Cluster() as cluster:`")
        return self._running

    @property
    def _client_config(self) -> ClientConfig:
        return ClientConfig(socket=self._folder.api_socket)

    @property
    def _rest(self) -> RestClient:
        return RestClient(self._client_config, timeout=objects.APPLY_SECONDS)

    def _locate(self, target: str) -> tuple[Resource[Any], Key]:
        return objects.locate(self._rest, self.namespace, target)

    def _request(self, method: str, target: str, body: object = None, subresource: str = "") -> dict[str, Any]:
        __tracebackhide__ = True
        content_type = PATCH_TYPES["merge"] if method == "PATCH" else JSON
        try:
            resource, key = self._locate(target)
            reply = self._rest.call(method, resource.path(*key, subresource), body, content_type=content_type)
        except MkubeError as error:
            raise error.with_traceback(None) from None  # The client's frames would hide the cause.
        return dict(encoding.typed(resource, reply))

    def _node_states(self) -> dict[str, dict[str, Any]]:
        return {node["name"]: node for node in control.ask(self._folder, "status")["nodes"]}

    def _restore_nodes(self, before: Mapping[str, Mapping[str, Any]]) -> None:
        now = self._node_states()
        for name in now.keys() - before.keys():
            self.remove_node(name)
        for name, node in before.items():
            if name not in now:
                self.add_node(name, fake=node["fake"])
            elif node["state"] == "Running" and now[name]["state"] != "Running":
                (self.start_node if now[name]["state"] == "Stopped" else self.heal_node)(name)

    def _wait(self, target: str, holds: Callable[[dict[str, Any] | None], bool], goal: str, seconds: float) -> Any:
        __tracebackhide__ = True  # pytest then shows the line of the test that waited.
        resource, key = self._locate(target)
        try:
            return self._call(
                lambda client: asyncio.wait_for(objects.wait_until(client, resource, key, holds), seconds)
            )
        except TimeoutError:
            reason = "it does not exist"
        with suppress(NotFound):
            reason = f"its status is {json.dumps(self.get(target).get('status'))}"
            with suppress(MkubeError):
                reason = self.why(target) or reason
        raise TimeoutError(f"{target} did not {goal} within {seconds:g} s:\n{reason}")

    def _call(self, work: Callable[[HttpClient], Awaitable[Result]]) -> Result:
        """On a thread, because an async test already runs an event loop on this one."""
        __tracebackhide__ = True

        async def connected() -> Result:
            async with HttpClient(self._client_config) as client:
                return await work(client)

        thread = ThreadPoolExecutor(1)
        outcome = thread.submit(lambda: asyncio.run(connected()))
        thread.shutdown(wait=False)  # An interrupted test does not wait for its call.
        try:
            return outcome.result()
        except MkubeError as error:
            raise error.with_traceback(None) from None  # The frames of the thread and the client would hide the cause.


def _end_isolation(rest: RestClient, name: str, kept: set[str]) -> None:
    had_extensions = extensions.delete_others(rest, kept)  # First, since they could refuse the rest.
    with suppress(NotFound):
        rest.call("DELETE", NAMESPACES.path("", name))
    rest.call("DELETE", PODS.path(name), query={"gracePeriodSeconds": 0})  # Frees the nodes at once.
    rest.call("DELETE", INGRESSES.path(name))  # The next test may use the same hosts.
    if had_extensions:  # An operator in one of those pods may have made its own again.
        extensions.delete_others(rest, kept)
