"""The paths that name no resource: discovery, OpenAPI, the version, health, metrics and /apply."""

import asyncio
import platform
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson

from minikube import __version__
from minikube.api.errors import MethodNotAllowed, MkubeError, NotFound
from minikube.apiserver import actions, discovery
from minikube.apiserver.http import apply, rendering
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.replies import TEXT, Reply, Whole
from minikube.apiserver.http.traffic import Traffic
from minikube.apiserver.registry.catalog import UNKNOWN_RESOURCE, Served
from minikube.apiserver.server import ApiServer
from minikube.client.wire import DISCOVERY

if TYPE_CHECKING:
    from minikube.apiserver.openapi import OpenApi

VERSION = {
    "major": "1",
    "minor": "34",
    "emulationMajor": "1",
    "emulationMinor": "34",
    "minCompatibilityMajor": "1",
    "minCompatibilityMinor": "33",
    "gitVersion": f"v1.34.0+mkube-{__version__}",
    "gitCommit": "",
    "gitTreeState": "clean",
    "buildDate": "1970-01-01T00:00:00Z",
    "goVersion": f"python{platform.python_version()}",
    "compiler": platform.python_implementation().lower(),
    "platform": "linux/" + {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
}
FIXED_PATHS = (
    "/api",
    "/apis",
    "/apply",
    "/healthz",
    "/livez",
    "/metrics",
    "/openapi/v2",
    "/openapi/v3",
    "/readyz",
    "/version",
)
STORE_CHECK_SECONDS = 2


class Pages:
    def __init__(self, server: ApiServer, traffic: Traffic) -> None:
        self._server = server
        self._registry = server.registry
        self._traffic = traffic
        self._grouped: tuple[int, discovery.Groups] = (-1, {})

    async def answer(self, call: Call) -> Reply:
        steps = call.path.strip("/").split("/")
        if call.method not in (("POST",) if steps == ["apply"] else ("GET", "HEAD")):
            raise MethodNotAllowed(actions.NOT_ALLOWED)
        match steps:
            case ["apply"]:
                return await apply.answer(self._server, call)
            case ["healthz" | "livez" | "readyz" as probe, *check] if len(check) < 2:
                return await self._health(call, probe, check)
            case ["metrics"]:
                return Whole(self._traffic.exposition(self._registry), 200, "text/plain; version=0.0.4")
            case ["version"]:
                return rendering.document(call, VERSION)
            case ["openapi", "v2"] if "protobuf" in call.header(b"accept"):
                return Whole(await self._openapi.v2(protobuf=True), 200, "application/octet-stream")
            case ["openapi", "v2"]:
                return Whole(await self._openapi.v2(protobuf=False))
            case ["openapi", "v3", *path]:
                return Whole(self._openapi.document("/".join(path)) if path else self._openapi.index())
            case [".well-known", "openid-configuration"]:
                return rendering.document(call, self._server.auth.service_accounts.openid_configuration())
            case ["openid", "v1", "jwks"]:
                return rendering.document(call, self._server.auth.service_accounts.key_set())
            case ["api" | "apis" as root] if "as=APIGroupDiscoveryList" in (accept := call.header(b"accept")) and (
                "v=v2;" in f"{accept.replace(',', ';')};"
            ):
                return Whole(orjson.dumps(discovery.aggregated(self._groups, core=root == "api")), 200, DISCOVERY)
        return rendering.document(call, self._discovery(call, steps))

    @property
    def _groups(self) -> discovery.Groups:
        catalog = self._registry.catalog
        if self._grouped[0] != catalog.revision:
            self._grouped = catalog.revision, discovery.grouped(catalog)
        return self._grouped[1]

    def _discovery(self, call: Call, steps: list[str]) -> dict[str, Any]:
        groups = self._groups
        match steps:
            case [""]:
                versions = {served.resource.path().rpartition("/")[0] for served in self._registry.catalog}
                return {"paths": sorted({*FIXED_PATHS, *versions})}
            case ["api"]:
                return discovery.core_versions(call.header(b"host"))
            case ["apis"]:
                return discovery.group_list(groups)
            case ["apis", group] if group and group in groups:
                return discovery.group(group, groups[group])
        return discovery.resource_list(self._members(steps))

    def _members(self, steps: list[str]) -> list[Served]:
        match steps:
            case ["api", version] if version in self._groups[""]:
                return self._groups[""][version]
            case ["apis", group, version] if group and version in self._groups.get(group, ()):
                return self._groups[group][version]
        raise NotFound(UNKNOWN_RESOURCE)

    @cached_property
    def _openapi(self) -> "OpenApi":
        from minikube.apiserver.openapi import OpenApi

        return OpenApi(self._registry.catalog)

    async def _health(self, call: Call, probe: str, only: list[str]) -> Reply:
        faults: dict[str, str | None] = {"ping": None}
        if probe != "livez":
            faults["store"] = await self._store_fault()
        if probe == "readyz":
            faults |= {name: check() for name, check in self._registry.settings.readiness.items()}
        if only and only[0] not in faults:
            raise NotFound(UNKNOWN_RESOURCE)
        faults = {name: faults[name] for name in only or faults if name not in call.values("exclude")}
        failed = any(faults.values())
        if not failed and not call.values("verbose"):
            return Whole(b"ok", 200, TEXT)
        lines = [f"[-]{name} failed: {fault}" if fault else f"[+]{name} ok" for name, fault in faults.items()]
        lines.append(f"{probe} check {'failed' if failed else 'passed'}\n")
        return Whole("\n".join(lines).encode(), 500 if failed else 200, TEXT)

    async def _store_fault(self) -> str | None:
        try:
            await asyncio.wait_for(self._registry.store.sync(), STORE_CHECK_SECONDS)
        except (MkubeError, TimeoutError):
            return "the store does not answer"
        return None
