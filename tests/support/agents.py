"""Pods that serve and make HTTP and UDP calls, and Services for them.

Busybox cannot answer UDP or TLS, so an agent runs network_agent.py on this machine's Python, mounted from the node.
"""

import json
import os
import random
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.pods import conditions, container, mount, pod, thing
from tests.support.rest import Rest
from tests.support.waiting import until

_SOURCE = Path(__file__).with_name("network_agent.py").read_text()
_FOLDERS = [path for path in sorted({"/usr", "/lib", "/lib64", sys.base_prefix}) if os.path.exists(path)]


def agent(name, *listeners, labels=None, ports=(), tls=None, **spec):
    """It is commanded at its first listener. `tls` names a Secret."""
    listeners = listeners or ("http:8080", "udp:8080")
    volumes = {f"machine-{number}": path for number, path in enumerate(_FOLDERS)}
    main = container(
        command=[os.path.realpath(sys.executable), "-ISc", _SOURCE, *listeners],
        env=[{"name": "POD", "value": name}],
        ports=list(ports),
        volumeMounts=[mount(volume, path, readOnly=True) for volume, path in volumes.items()],
    )
    spec["volumes"] = [{"name": volume, "hostPath": {"path": path}} for volume, path in volumes.items()]
    if tls:
        main["volumeMounts"].append(mount("tls"))
        spec["volumes"].append({"name": "tls", "secret": {"secretName": tls}})
    metadata = {"labels": labels or {}, "annotations": {"port": listeners[0].partition(":")[2]}}
    return pod(name, main, metadata=metadata, **spec)


def node_agent(name, node):
    """In its node's network, on a port beneath those of NodePorts and of outgoing connections."""
    return agent(name, f"http:{random.randrange(20000, 30000)}", hostNetwork=True, nodeName=node)


def service(name, *ports, **spec):
    ports = ports or [{"port": 80, "targetPort": 8080}]
    return thing("Service", name, spec={"ports": list(ports), **spec})


def node_addresses(rest):
    return {
        node["metadata"]["name"]: next(a["address"] for a in node["status"]["addresses"] if a["type"] == "InternalIP")
        for node in rest.get("/api/v1/nodes")["items"]
        if not node["spec"].get("taints")
    }


@dataclass(frozen=True)
class Agent:
    rest: Rest
    name: str
    port: str
    address: str

    def _ask(self, function, **arguments):
        return self.rest.post(f"pods/{self.name}:{self.port}/proxy/{function}", arguments, code=200)

    def exchange(self, protocol, host, port, message, source=""):
        reply = self._ask("exchange", protocol=protocol, host=host, port=port, message=message.hex(), source=source)
        return reply and bytes.fromhex(reply)

    def call(self, host, port, protocol="TCP", source=""):
        """The name and port of the agent that answered, or None."""
        if reply := self.exchange(protocol, host, port, b"GET / HTTP/1.0\r\n\r\n", source):
            answer = json.loads(reply.rpartition(b"\n")[2])
            return answer["pod"], answer["port"]
        return None

    def resolve(self, name):
        """By the C library: the canonical name and the addresses, or None."""
        return self._ask("resolve", name=name)


def start_agents(rest, *manifests):
    """By name, once they all answer."""
    for manifest in manifests:
        rest.post("pods", manifest)

    def answering(metadata):
        name, port = metadata["name"], metadata["annotations"]["port"]
        status = rest.get(f"pods/{name}")["status"]
        assert conditions(status)["Ready"]["status"] == "True", status
        assert rest.get(f"pods/{name}:{port}/proxy/")["pod"] == name
        return Agent(rest, name, port, status["podIP"])

    return {each["metadata"]["name"]: until(lambda e=each: answering(e["metadata"]), within=120) for each in manifests}
