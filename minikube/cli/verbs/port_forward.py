"""port-forward."""

import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from minikube.api import pods as pod_facts
from minikube.api.errors import MkubeError
from minikube.api.resource import Object
from minikube.api.resources import PODS, SERVICES
from minikube.cli.kube import pods
from minikube.cli.kube.options import complete_pods, with_session
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef
from minikube.cli.kube.watching import wait_for_deletion
from minikube.cli.options import address
from minikube.cli.output import explain
from minikube.client.channels import ChannelSocket, InputSource
from minikube.client.rest_response import CHUNK
from minikube.cluster.sockets import listen_tcp

DATA, ERROR = 0, 1
LINGER_SECONDS = 2  # This protocol cannot pass on a half-close, after which a client may still expect its answer.


def _host(context: click.Context, option: click.Parameter, text: str) -> str | None:
    return "127.0.0.1" if text == "localhost" else address(context, option, text)


@click.command("port-forward")
@click.argument("word", metavar="POD | TYPE/NAME", shell_complete=complete_pods)
@click.argument("ports", metavar="[LOCAL:]REMOTE...", nargs=-1, required=True)
@click.option("--address", "host", default="localhost", callback=_host, show_default=True, help="Where to listen.")
@with_session
def port_forward(session: ApiSession, word: str, ports: Sequence[str], host: str) -> None:
    """Forward local ports to a pod. With :REMOTE a free local port is chosen."""
    target, obj = pods.resolve(session, word)
    pod: Any = pods.preferred_pod(session, target, obj)
    if (phase := pod_facts.phase(pod)) != "Running":
        raise MkubeError(f"unable to forward port because pod is not running. Current status={phase}")
    for text in ports:
        local, colon, asked = text.rpartition(":")
        named, remote = _remote_port(asked, pod, obj if target.resource == SERVICES else None)
        listener = listen_tcp(host, _number(local or "0") if colon else named)
        click.echo(f"Forwarding from {host}:{listener.getsockname()[1]} -> {remote}")
        threading.Thread(target=_accept, args=(session, listener, ObjectRef.of(PODS, pod), remote), daemon=True).start()
    wait_for_deletion(session, ObjectRef.of(PODS, pod), pod["metadata"]["uid"])
    raise MkubeError("lost connection to pod")


def _remote_port(asked: str, pod: Any, service: Object | None) -> tuple[int, int]:
    """The number that the user means, and the pod's port behind it."""
    wanted: int | str = _number(asked) if asked.isdecimal() else asked
    entry = None
    if service:
        entry = next(
            (port for port in service["spec"].get("ports", ()) if wanted in (port["port"], port.get("name"))), None
        )
        if entry is None:
            raise MkubeError(f"Service {service['metadata']['name']} does not have a service port {asked}")
        wanted = entry["targetPort"]
    if (found := pod_facts.find_port(pod["spec"], wanted)) is None:
        raise MkubeError(f"Pod '{pod['metadata']['name']}' does not have a named port '{wanted}'")
    return entry["port"] if entry else found, found


def _number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise click.UsageError(f"{text} is not a port; write ports like 8080:80")
    return int(text)


def _accept(session: ApiSession, listener: socket.socket, pod: ObjectRef, port: int) -> None:
    while True:
        client, _ = listener.accept()
        click.echo(f"Handling connection for {listener.getsockname()[1]}")
        threading.Thread(target=_forward, args=(session, client, pod, port), daemon=True).start()


def _forward(session: ApiSession, client: socket.socket, pod: ObjectRef, port: int) -> None:
    def read() -> bytes:
        data = client.recv(CHUNK)
        return data and bytes([DATA]) + data

    with client, suppress(ConnectionError):
        try:
            channels = ChannelSocket(session.rest, pod.path("portforward"), {"ports": port}, "v4.channel.k8s.io")
            opened = set()
            for channel, data in channels.messages(InputSource(client.fileno(), read), linger=LINGER_SECONDS):
                if channel not in opened:  # Each channel begins with the port's number.
                    opened.add(channel)
                    data = data[2:]
                if channel == ERROR and data:
                    raise MkubeError(data.decode(errors="replace"))
                client.sendall(data)
        except MkubeError as error:
            click.echo(explain(error), err=True)
