"""The pods that the network's rows send traffic to, and wrk, which sends it."""

import re
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.client import Api
from benchmarks.clusters import run
from benchmarks.loads import roll_out
from benchmarks.objects import CONFIG_MAPS, NGINX, PODS, SLEEPER, deployment
from minikube.api.errors import MkubeError
from minikube.api.resource import Json

Launcher = Callable[..., Awaitable[str]]  # Runs a command where the client sits.

NGINX_CONF = """
    events {{ worker_connections 4096; }} worker_rlimit_nofile 4096;
    http {{ access_log off; keepalive_requests 1000000000; sendfile on; {} }}
"""
SERVING = "server { listen 80 backlog=4096; root /tmp; }"
FILES = "head -c 100 /dev/zero > /tmp/small; head -c 1048576 /dev/zero > /tmp/large"


class Served(NamedTuple):
    requests: int
    rate: float  # A second.


async def start_nginx(api: Api, name: str, settings: str = SERVING) -> str:
    """Gives its address."""
    command = ["sh", "-c", f"{FILES}; exec nginx -c /settings/conf -g 'daemon off;'"]
    return await _start(api, name, NGINX | {"command": command}, 80, {"conf": NGINX_CONF.format(settings)})


async def start_peer(api: Api, name: str, *arguments: str, port: int, files: dict[str, str]) -> str:
    """Runs the test program of this name in a pod, with the files in /settings. Gives its address."""
    if not (program := shutil.which(name)):
        raise MkubeError(f"{name} is not installed; run scripts/setup --tests")
    container = SLEEPER | {"command": [f"/program/{name}", *arguments]}
    folder = {"hostPath": {"path": str(Path(program).resolve().parent)}}
    return await _start(api, name, container, port, files, program=folder)


async def _start(api: Api, name: str, container: Json, port: int, files: dict[str, str], **sources: Json) -> str:
    await api.call("POST", CONFIG_MAPS, {"metadata": {"name": name}, "data": files})
    sources["settings"] = {"configMap": {"name": name}}
    container = container | {
        "volumeMounts": [{"name": each, "mountPath": f"/{each}", "readOnly": True} for each in sources],
        "startupProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 30},
    }
    volumes = [{"name": each, **source} for each, source in sources.items()]
    await roll_out(api, deployment(name, 1, nodeName="node-1", containers=[container], volumes=volumes))
    (pod,) = (await api.call("GET", f"{PODS}?labelSelector=app%3D{name}"))["items"]
    return str(pod["status"]["podIP"])


async def wrk(url: str, seconds: int, *options: str, connections: int = 16, launcher: Launcher = run) -> Served:
    report = await launcher("wrk", "--threads=1", f"--connections={connections}", f"-d{seconds}", *options, url)
    found = re.search(r"(?s)(\d+) requests in.*Requests/sec:\s*(\S+)", report)
    if not found or "Non-2xx" in report:
        raise MkubeError(f"requests for {url} failed:\n{report}")
    return Served(int(found[1]), float(found[2]))
