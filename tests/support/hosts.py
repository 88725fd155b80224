"""Several machines on one: network namespaces on a switch of their own, each with its own MKUBE_HOME."""

import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.support.clusters import MKUBE, Cluster, empty_cluster, program, run


@dataclass(frozen=True)
class Host:
    netns: str
    address: str
    switch: str
    port: str
    cluster: Cluster

    @property
    def enter(self):
        return ("nsenter", f"--net=/run/netns/{self.netns}")

    def mkube(self, *arguments, **options):
        return self.cluster.mkube(*arguments, **options)

    def kubectl(self, *arguments, **options):
        files = f"--kubeconfig={self.cluster.kubeconfig}", f"--cache-dir={self.cluster.home}/kubectl-cache"
        return run(*self.enter, program("kubectl"), *files, *arguments, **options)

    def cut_off(self):
        """Its packets vanish, and its own link stays up: nothing tells it."""
        run("ip", "-n", self.switch, "link", "set", self.port, "nomaster")

    def reconnect(self):
        run("ip", "-n", self.switch, "link", "set", self.port, "master", "switch")


@contextmanager
def connected_hosts(count):
    stem = f"mkube-{uuid.uuid4().hex[:6]}"
    with ExitStack() as stack:

        def namespace(name):
            run("ip", "netns", "add", name)
            stack.callback(run, "ip", "netns", "delete", name)
            run("ip", "-n", name, "link", "set", "lo", "up")
            return name

        switch = namespace(f"{stem}-switch")
        run("ip", "-n", switch, "link", "add", "switch", "up", "type", "bridge")
        hosts = []
        for number in range(1, count + 1):
            name, port, address = namespace(f"{stem}-{number}"), f"port{number}", f"192.168.77.{number}"
            run(
                "ip",
                "-n",
                switch,
                "link",
                "add",
                port,
                "up",
                "master",
                "switch",
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                name,
            )
            run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "eth0")
            run("ip", "-n", name, "link", "set", "eth0", "up")
            cluster = empty_cluster(("nsenter", f"--net=/run/netns/{name}", *MKUBE))
            stack.callback(cluster.remove)
            hosts.append(Host(name, address, switch, port, cluster))
        yield hosts
