"""What a cluster costs when it has been used and is then left alone."""

import asyncio
from tempfile import NamedTemporaryFile

import yaml

from benchmarks.clusters import Cluster, run
from benchmarks.objects import PODS, SLEEPER, pod, service

DNS_SERVICE = "/api/v1/namespaces/kube-system/services?fieldSelector=metadata.name%3Dkube-dns"


async def measure(cluster: Cluster, scale: float) -> dict[str, list[float]]:
    await _use(cluster)
    await asyncio.sleep(5 * scale)
    before, period = cluster.cpu_seconds(), 10 * scale
    await asyncio.sleep(period)
    samples = {"idle-cpu": [100 * (cluster.cpu_seconds() - before) / period], "idle-memory": [cluster.memory()]}
    await cluster.api.call("GET", "/version")  # As helm would, which has mkube load FastAPI.
    await asyncio.sleep(3 * scale)
    return samples | {"full-memory": [cluster.memory()]}


async def _use(cluster: Cluster) -> None:
    """kubectl applies a Service, and a pod that looks it up if the cluster has DNS. The pod is then deleted."""
    api = cluster.api
    servers = [each["spec"]["clusterIP"] for each in (await api.call("GET", DNS_SERVICE))["items"]]
    command = ["nslookup", "web.default.svc.cluster.local", *servers] if servers else ["true"]
    client = pod("client", "client", containers=[SLEEPER | {"command": command}], restartPolicy="OnFailure")
    with NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump_all([service("web", "web"), client], file)
        file.flush()
        async with api.watch(PODS, "fieldSelector=metadata.name%3Dclient") as watch:
            await run(*cluster.kubectl, "apply", "-f", file.name)
            await watch.until(lambda each: each["status"]["phase"] == "Succeeded")
    await api.call("DELETE", f"{PODS}/client")
