"""A cluster network with no containers: each pod is a namespace, and its servers are sockets of the test."""

import asyncio
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from minikube.api.errors import AlreadyExists
from minikube.api.resource import Key
from minikube.api.resources import EVENTS, NAMESPACES, NODES, PODS, SERVICES
from minikube.controllers import node_cidrs
from minikube.controllers.endpoints import legacy, mirror, slices
from minikube.network import defaults, sockets
from minikube.network.kernel import links
from minikube.network.leader import lead
from minikube.network.machine import MachineNetwork, NetworkSettings
from minikube.runtime import linux, namespaces
from minikube.runtime.namespaces import run_in
from tests.support.in_process import stop
from tests.support.waiting import eventually

REFUSED, SILENCE = "refused", "silence"


@dataclass
class Host:
    """A pod, a node or any other namespace. `netns` is None for the machine."""

    name: str
    netns: str | None
    address: str = ""
    uid: str = ""

    async def ask(self, address, port, *, within=2):
        """(the name of who answered, the address it saw), or REFUSED or SILENCE."""
        try:
            async with asyncio.timeout(within):
                with await namespaces.connect((address, port), netns=self.netns) as connection:
                    answer = await asyncio.get_running_loop().sock_recv(connection, 100)
        except TimeoutError:
            return SILENCE
        except OSError:
            return REFUSED
        return tuple(answer.decode().split()) or REFUSED

    async def who(self, address, port, **options):
        answer = await self.ask(address, port, **options)
        return answer[0] if isinstance(answer, tuple) else answer

    async def reaches(self, address, port, expected, *, tries=1):
        """Waits until so many tries are answered by exactly the expected names."""

        async def check():
            assert {await self.who(address, port, within=0.4) for _ in range(tries)} == set(expected.split())

        await eventually(check, within=10)

    async def run(self, command):
        done = await run_in(self.netns or "/proc/self/ns/net", ["sh", "-ec", command])
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()


MACHINE = Host("machine", None)


async def datagram(connection, message=b"?"):
    try:
        connection.send(message)
        async with asyncio.timeout(0.4):
            return (await asyncio.get_running_loop().sock_recv(connection, 100)).decode()
    except TimeoutError:
        return SILENCE
    except OSError:
        return REFUSED


class Lab:
    def __init__(self, context, start):
        self.context, self.api, self.start = context, context.client, start
        self.resources = ExitStack()
        self.nodes, self.networks, self.running = {}, {}, []

    async def open(self, nodes, *, first=1, controllers=True, folder=None, **settings):
        self.folder = folder
        self.settings = NetworkSettings(**{"egress": False, **settings})
        self.gateway = Host("gateway", await self.new_netns(), "10.244.0.1")
        if controllers:
            for resource, obj in defaults.OBJECTS:
                await self.api.create(resource, obj)
            for controller in (node_cidrs, slices, legacy, mirror):
                self.start(controller.run(self.context))
            self.start(lead(self.context, "127.0.0.1"))
        for number in range(first, first + nodes):
            await self.api.create(NODES, {"metadata": {"name": f"node-{number}"}})
            self.nodes[number] = Host(f"node-{number}", await self.new_netns())
        await self.start_daemon()

    async def close(self):
        await self.stop_daemon()
        self.resources.close()

    async def start_daemon(self):
        self.network = MachineNetwork(self.context, self.gateway.netns, self.settings)
        self.running = [asyncio.create_task(self.network.run())]
        await asyncio.wait_for(self.network.ready.wait(), 20)
        for number, node in self.nodes.items():
            self.networks[number] = self.network.node(node.name, node.netns, self.folder and self.folder / node.name)
            node.address = await self.networks[number].start(await eventually(lambda: self._ranged(node)))  # noqa: B023

    async def stop_daemon(self):
        await stop(self.running)

    async def _ranged(self, node):
        found = await self.api.get(NODES, Key("", node.name))
        assert found["spec"]["podCIDR"]
        return found

    async def new_netns(self):
        def make():
            linux.unshare(linux.CLONE_NEWNET)
            return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

        with ThreadPoolExecutor(1) as thread:
            fd = thread.submit(make).result()
        self.resources.callback(os.close, fd)
        await links.apply(path := f"/proc/{os.getpid()}/fd/{fd}", links.up(links.LOOPBACK))
        return path

    async def neighbour(self):
        """Another computer, at 192.0.2.2 and 198.51.100.7, as the machine's default route."""
        host = Host("internet", await self.new_netns(), "198.51.100.7")
        self.resources.callback(os.system, "ip link del wan")
        await MACHINE.run(
            f"ip link add wan type veth peer name wan netns {host.netns}; ip address add 192.0.2.1/24 dev wan;"
            "ip link set wan up; ip route add default via 192.0.2.2"
        )
        await host.run(f"ip link set wan up; ip a add 192.0.2.2/24 dev wan; ip a add {host.address}/32 dev wan")
        return host

    async def unattached(self, name, node=1, *, namespace="default", labels=None, annotations=None, ports=(), **spec):
        with suppress(AlreadyExists):
            await self.api.create(NAMESPACES, {"metadata": {"name": namespace}})
        containers = [{"name": "main", "image": "host", "ports": list(ports)}]
        labels = labels or {"app": name.split("-")[0]}
        made = await self.api.create(
            PODS,
            {
                "metadata": {"namespace": namespace, "name": name, "labels": labels, "annotations": annotations or {}},
                "spec": {"nodeName": f"node-{node}", "containers": containers, **spec},
            },
        )
        await (await self.context.informer(PODS)).catch_up(made)
        return Host(name, await self.new_netns(), uid=made["metadata"]["uid"])

    async def pod(self, name, node=1, *, namespace="default", serve=(80,), **fields):
        pod = await self.unattached(name, node, namespace=namespace, **fields)
        pod.address = await self.networks[node].attach(pod.uid, pod.netns)
        for port in serve:
            await self.serve(pod, port)
        await self.set_status(name, namespace, phase="Running", podIP=pod.address, podIPs=[{"ip": pod.address}])
        return pod

    async def set_status(self, name, namespace="default", *, ready=True, **status):
        status["conditions"] = [{"type": "Ready", "status": str(ready)}]
        await self.api.patch(PODS, Key(namespace, name), {"status": status}, subresource="status")

    async def remove_pod(self, pod, node=1):
        await self.api.delete(PODS, Key("default", pod.name), grace_seconds=0)
        await self.networks[node].detach(pod.uid)

    async def serve(self, host, port, address="0.0.0.0"):
        """TCP gets the host's name and the client's address; UDP gets the name."""
        loop = asyncio.get_running_loop()

        class Answer(asyncio.Protocol, asyncio.DatagramProtocol):
            def connection_made(self, transport):
                self.transport = transport
                if peer := transport.get_extra_info("peername"):
                    transport.write(f"{host.name} {peer[0]}".encode())
                    transport.close()

            def datagram_received(self, data, addr):
                self.transport.sendto(host.name.encode(), addr)

        streams = await sockets.listen((address, port), netns=host.netns)
        datagrams = await sockets.listen((address, port), socket.SOCK_DGRAM, netns=host.netns)
        self.resources.enter_context(closing(await loop.create_server(Answer, sock=streams)))
        self.resources.enter_context(closing((await loop.create_datagram_endpoint(Answer, sock=datagrams))[0]))

    async def udp(self, host, address, port):
        return self.resources.enter_context(
            await namespaces.connect((address, port), socket.SOCK_DGRAM, netns=host.netns)
        )

    async def service(self, name, *, namespace="default", **spec):
        """Returns its spec. It selects app=NAME on port 80 unless told otherwise."""
        spec = {
            key: value for key, value in ({"selector": {"app": name}, "ports": [{"port": 80}]} | spec).items() if value
        }
        made = await self.api.create(SERVICES, {"metadata": {"namespace": namespace, "name": name}, "spec": spec})
        return made["spec"]

    async def event(self, reason):
        """Waits for an event, and returns its message."""
        events = await self.context.informer(EVENTS)
        return await eventually(lambda: [e["message"] for e in events.all() if e["reason"] == reason][-1], within=10)
