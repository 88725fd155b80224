"""run and expose."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import click

from minikube.api.errors import ApiError, MkubeError, NotFound
from minikube.api.resource import Object
from minikube.api.resources import PODS, SERVICES
from minikube.cli.kube.options import object_options, with_session
from minikube.cli.kube.remote import ContainerRef, use_tty
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection
from minikube.cli.kube.watching import deadline, states, wait_until_gone
from minikube.cli.kube.writing import ObjectWriter, with_writer
from minikube.cli.options import Duration, gathered, parse_pairs
from minikube.cli.output import print_data, waiting
from minikube.cli.verbs.create import create_named, without_empty
from minikube.cli.verbs.execute import interactive

FATAL_WAITING_REASONS = ("ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


class ContainerFlags(NamedTuple):
    """What the pod's one container runs."""

    image: str
    arguments: Sequence[str]
    is_command: bool
    env: Sequence[str]
    port: int | None
    image_pull_policy: str | None

    def fields(self) -> dict[str, Any]:
        return {
            "image": self.image,
            "command" if self.is_command else "args": list(self.arguments),
            "env": [{"name": key, "value": value} for key, value in parse_pairs(self.env, "--env").items()],
            "ports": self.port and [{"containerPort": self.port}],
            "imagePullPolicy": self.image_pull_policy,
        }


class AttachFlags(NamedTuple):
    """Whether and how to attach to the container."""

    attach: bool
    stdin: bool
    tty: bool
    quiet: bool
    remove: bool
    pod_running_timeout: float


@click.command()
@click.argument("name")
@click.argument("arguments", metavar="[-- ARGUMENT...]", nargs=-1)
@click.option("--image", required=True, help="`host` needs no registry.")
@click.option("--command", "is_command", is_flag=True, help="The arguments replace the image's entrypoint too.")
@click.option("--env", multiple=True, metavar="KEY=VALUE", help="May be repeated.")
@click.option("-l", "--labels", metavar="KEY=VALUE,...", help="[default: run=NAME]")
@click.option("--port", type=click.IntRange(1, 65535), help="The port that the container listens on.")
@click.option("--restart", type=click.Choice(["Always", "OnFailure", "Never"]), default="Always", show_default=True)
@click.option("--image-pull-policy", type=click.Choice(["Always", "IfNotPresent", "Never"]))
@click.option("--attach", is_flag=True, help="Show its output until it ends. Implied by -i.")
@click.option("--rm", "remove", is_flag=True, help="Delete the pod afterwards.")
@click.option("--pod-running-timeout", type=Duration(), default="1m", help="How long to wait before attaching.")
@interactive
@with_session
@with_writer
@gathered("container_flags", ContainerFlags)
@gathered("flags", AttachFlags)
def run(
    writer: ObjectWriter,
    name: str,
    labels: str | None,
    restart: str,
    container_flags: ContainerFlags,
    flags: AttachFlags,
) -> None:
    """Start a pod of one container."""
    attached = flags.attach or flags.stdin
    if (flags.remove and not attached) or (flags.tty and not flags.stdin):
        raise click.UsageError("--rm and -t are for a container that you attach to; add -i")
    if attached and writer.dry_run != "none":
        raise click.UsageError("--dry-run can't be used with attached containers")
    flags = flags._replace(tty=use_tty(flags.tty, flags.stdin))
    container = without_empty(
        {"name": name, **container_flags.fields(), "stdin": flags.stdin, "stdinOnce": flags.stdin, "tty": flags.tty}
    )
    own_labels = parse_pairs(labels.split(","), "--labels") if labels else {"run": name}
    spec = {"containers": [container], "restartPolicy": restart}
    pod = create_named(writer, PODS, name, {"spec": spec}, labels=own_labels, report=not attached)
    if attached:
        target = ObjectRef.of(PODS, pod)
        try:
            code = _attach(ContainerRef(writer.session, target, name), flags)
        finally:
            if flags.remove:
                _remove(writer.session, target, pod["metadata"]["uid"], quiet=flags.quiet)
        click.get_current_context().exit(code)


def _attach(container: ContainerRef, flags: AttachFlags) -> int:
    """Output comes from the log, because attaching misses what was printed earlier."""
    session, pod, _ = container
    with (
        deadline(flags.pod_running_timeout, f"the pod did not start in time; `mkube why {pod}` says why"),
        waiting(f"{pod} to start"),
    ):
        next(state for state in map(_container_state, states(session, pod)) if state.keys() - {"waiting"})
    if flags.tty:
        _attach_terminal(container, quiet=flags.quiet)
    else:
        if flags.stdin:
            threading.Thread(target=_forward_stdin, args=(container,), daemon=True).start()
        for chunk in session.rest.stream(pod.path("log"), {"follow": True}):
            print_data(chunk)
    ended = next(state for state in map(_container_state, states(session, pod)) if "terminated" in state)
    return int(ended["terminated"]["exitCode"])


def _attach_terminal(container: ContainerRef, *, quiet: bool) -> None:
    def log() -> bytes:
        return b"".join(container.session.rest.stream(container.pod.path("log")))

    if not quiet:
        click.echo("If you don't see a command prompt, try pressing enter.", err=True)
    print_data(earlier := log())
    try:
        container.run(None, stdin=0, terminal=True)
    except ApiError:  # It has ended already.
        print_data(log().removeprefix(earlier))


def _forward_stdin(container: ContainerRef) -> None:
    with suppress(MkubeError):  # It may end without reading.
        container.run(None, stdin=0, stdout=lambda _: None, stderr=lambda _: None)


def _container_state(pod: Object | None) -> Object:
    """The state of its first run, which is the one that the user attaches to."""
    if pod is None:
        raise MkubeError("the pod was deleted")
    status: Object = next(iter(pod["status"].get("containerStatuses", ())), {})
    if (waiting := status.get("state", {}).get("waiting", {})).get("reason") in FATAL_WAITING_REASONS:
        raise MkubeError(f"the container cannot start: {waiting['reason']}: {waiting.get('message', '')}")
    return dict(status.get("lastState") or status.get("state", {}))


def _remove(session: ApiSession, pod: ObjectRef, uid: str, *, quiet: bool) -> None:
    with suppress(NotFound):
        session.rest.call("DELETE", pod.path())
    if not quiet:
        click.echo(f'pod "{pod.name}" deleted from {pod.namespace} namespace')
    wait_until_gone(session, pod, uid)


@click.command()
@object_options(all_namespaces=False)
@click.option("--port", type=click.IntRange(1, 65535), help="The Service's port. [default: the containers' ports]")
@click.option("--target-port", help="The pods' port, by number or name. [default: the same]")
@click.option("--protocol", type=click.Choice(["TCP", "UDP", "SCTP"]), help="[default: the containers', or TCP]")
@click.option("--type", "type_", type=click.Choice(["ClusterIP", "NodePort", "LoadBalancer"]))
@click.option("--name", help="[default: the object's]")
@click.option("--cluster-ip", help="None makes it headless.")
@click.option("--session-affinity", type=click.Choice(["None", "ClientIP"]))
@with_session
@with_writer
def expose(
    writer: ObjectWriter,
    selection: Selection,
    port: int | None,
    target_port: str | None,
    protocol: str | None,
    type_: str | None,
    name: str | None,
    cluster_ip: str | None,
    session_affinity: str | None,
) -> None:
    """Put a Service in front of a pod or a workload."""
    for target, obj in selection.objects(writer.session):
        selector = obj["metadata"].get("labels") if target.resource == PODS else obj.get("spec", {}).get("selector")
        if not selector or "matchExpressions" in selector:
            raise MkubeError(f"{target} has no plain labels by which a Service could select its pods")
        found = [(port, "TCP")] if port else _ports_of(obj["spec"])
        if not found and cluster_ip != "None":
            raise MkubeError(f"{target} declares no port; give one with --port")
        pod_port = int(target_port) if target_port and target_port.isdecimal() else target_port
        ports = [
            {"port": number, "protocol": protocol or kind, "targetPort": pod_port or number}
            | ({"name": f"port-{place}"} if len(found) > 1 else {})
            for place, (number, kind) in enumerate(found, 1)
        ]
        spec = {"selector": selector.get("matchLabels", selector), "ports": ports}
        spec |= without_empty({"type": type_, "clusterIP": cluster_ip, "sessionAffinity": session_affinity})
        labels = obj["metadata"].get("labels")
        service = create_named(writer, SERVICES, name or target.name, {"spec": spec}, labels=labels, report=False)
        writer.report(service, "exposed")


def _ports_of(spec: Object) -> list[tuple[int, str]]:
    containers = spec.get("template", {}).get("spec", spec).get("containers", ())
    declared = spec.get("ports") or [port for container in containers for port in container.get("ports", ())]
    return [(port.get("containerPort") or port["port"], port["protocol"]) for port in declared]
