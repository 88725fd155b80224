"""The CPU time of a DNS query, beside CoreDNS, which runs as a pod of the same cluster with the same Corefile."""

import re
from collections.abc import Iterable
from math import ceil
from statistics import median
from tempfile import NamedTemporaryFile

from benchmarks import processes
from benchmarks.client import Api
from benchmarks.clusters import daemon_pid, in_cluster, mkube_cluster
from benchmarks.loads import Order
from benchmarks.objects import SERVICES, service
from benchmarks.report import number, spread, table, verdict
from benchmarks.servers import start_peer
from minikube.api.errors import MkubeError
from minikube.network.defaults import COREFILE

ROWS = ("dns-query",)
MOST_SHARE = 0.5
KUBE_DNS, DOMAIN = "10.96.0.10", "default.svc.cluster.local"
IN_FLIGHT = {"Repeated names, one at a time": 1, "Repeated names, 64 at a time": 64}


async def measure(order: Order, rounds: int) -> str:
    rows = []
    async with mkube_cluster() as cluster:
        names = [f"web-{n}" for n in range(order.size(100))]
        await cluster.api.create_all(SERVICES, (service(name, "web") for name in names))
        coredns = await _start_coredns(cluster.api)
        servers = {KUBE_DNS: [daemon_pid()], coredns: processes.named("/program/coredns")}
        # What a pod's resolver asks for NAME.default, on its way down the search list.
        paths = (f"default.{DOMAIN}", DOMAIN)
        questions = [f"{name}.{path} {type_}" for name in names for path in paths for type_ in ("A", "AAAA")]
        for address in servers:
            await dnsperf(address, questions, "-n1")
        for title, in_flight in IN_FLIGHT.items():
            costs: dict[str, list[float]] = {address: [] for address in servers}
            for _ in range(rounds):
                for address, pids in servers.items():
                    before = processes.cpu_seconds(pids)
                    answered = await dnsperf(address, questions, f"-q{in_flight}", f"-l{ceil(1.5 * order.scale)}")
                    costs[address].append(1e6 * (processes.cpu_seconds(pids) - before) / answered)
            share = median(costs[KUBE_DNS]) / median(costs[coredns])
            figures = (spread(samples, " µs") for samples in costs.values())
            rows.append([title, *figures, number(share), verdict(share <= MOST_SHARE)])
    return table(["CPU time of a query", "mkube", "CoreDNS", "Ratio", f"At most {MOST_SHARE}"], rows)


async def dnsperf(address: str, questions: Iterable[str], *options: str) -> int:
    """Asks from the cluster's network, and gives the number of answers."""
    with NamedTemporaryFile("w") as file:
        print(*questions, sep="\n", file=file, flush=True)
        report = await in_cluster("dnsperf", "-s", address, "-d", file.name, *options)
    answered = re.search(r"Queries completed:\s*([1-9]\d*)", report)
    if not answered or re.search("SERVFAIL|REFUSED", report):
        raise MkubeError(f"queries to {address} failed:\n{report}")
    return int(answered[1])


async def _start_coredns(api: Api) -> str:
    binding = {
        "metadata": {"name": "coredns"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "default"}],
    }
    await api.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
    return await start_peer(api, "coredns", "-conf", "/settings/Corefile", port=53, files={"Corefile": COREFILE})
