"""run and expose."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from minikube.api.errors import ApiError, MkubeError
from minikube.api.resource import Object
from minikube.api.resources import PODS, SERVICES
from minikube.cli.kube.following import deadline, states, wait_until_gone
from minikube.cli.kube.remote import Container, has_terminal
from minikube.cli.kube.session import Session, connected
from minikube.cli.kube.targets import Choice, Target, choosing
from minikube.cli.kube.writing import Writer, writing
from minikube.cli.options import Duration, parse_pairs
from minikube.cli.verbs.create import create_named
from minikube.cli.verbs.execute import interactive

HOPELESS = ("ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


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
@connected
@writing
def run(writer: Writer, name: str, arguments: Sequence[str], image: str, restart: str, **flags: Any) -> None:
    """Start a pod of one container."""
    attached = flags["attach"] or flags["stdin"]
    if (flags["remove"] and not attached) or (flags["tty"] and not flags["stdin"]):
        raise click.UsageError("--rm and -t are for a container that you attach to; add -i")
    if attached and writer.dry_run != "none":
        raise click.UsageError("--dry-run can't be used with attached containers")
    terminal = has_terminal(flags["tty"], flags["stdin"])
    optional = {
        "command" if flags["is_command"] else "args": list(arguments),
        "env": [{"name": key, "value": value} for key, value in parse_pairs(flags["env"], "--env").items()],
        "ports": flags["port"] and [{"containerPort": flags["port"]}],
        "imagePullPolicy": flags["image_pull_policy"],
        "stdin": flags["stdin"],
        "stdinOnce": flags["stdin"],
        "tty": terminal,
    }
    container = {"name": name, "image": image} | {field: value for field, value in optional.items() if value}
    labels = parse_pairs(flags["labels"].split(","), "--labels") if flags["labels"] else {"run": name}
    spec = {"containers": [container], "restartPolicy": restart}
    pod = create_named(writer, PODS, name, {"spec": spec}, labels=labels, report=not attached)
    if attached:
        target = Target.of(PODS, pod)
        try:
            code = _attend(writer.session, target, terminal, flags)
        finally:
            if flags["remove"]:
                _remove(writer.session, target, pod["metadata"]["uid"], quiet=flags["quiet"])
        click.get_current_context().exit(code)


def _attend(session: Session, pod: Target, terminal: bool, flags: Object) -> int:
    with deadline(flags["pod_running_timeout"], f"the pod did not start in time; `mkube why {pod}` says why"):
        next(state for state in map(_container_state, states(session, pod)) if state.keys() - {"waiting"})
    joined = False
    if flags["stdin"]:
        if terminal and not flags["quiet"]:
            click.echo("If you don't see a command prompt, try pressing enter.", err=True)
        with suppress(ApiError):  # It ended before we could attach, so its log has all that it said.
            Container(session, pod, pod.name).run(None, stdin=0, terminal=terminal)
            joined = True
    if not joined:
        with session.rest.open("GET", pod.path("log"), query={"follow": True}) as response:
            while chunk := response.read1():
                click.echo(chunk, nl=False)
    ended = next(state for state in map(_container_state, states(session, pod)) if "terminated" in state)
    return int(ended["terminated"]["exitCode"])


def _container_state(pod: Object | None) -> Object:
    """Of its first run, which is the one that the user attends."""
    if pod is None:
        raise MkubeError("the pod was deleted")
    status: Object = next(iter(pod["status"].get("containerStatuses", ())), {})
    if (waiting := status.get("state", {}).get("waiting", {})).get("reason") in HOPELESS:
        raise MkubeError(f"the container cannot start: {waiting['reason']}: {waiting.get('message', '')}")
    return dict(status.get("lastState") or status.get("state", {}))


def _remove(session: Session, pod: Target, uid: str, *, quiet: bool) -> None:
    session.rest.call("DELETE", pod.path())
    if not quiet:
        click.echo(f'pod "{pod.name}" deleted from {pod.namespace} namespace')
    wait_until_gone(session, pod, uid)


@click.command()
@choosing(all_namespaces=False)
@click.option("--port", type=click.IntRange(1, 65535), help="The Service's port. [default: the containers' ports]")
@click.option("--target-port", help="The pods' port, by number or name. [default: the same]")
@click.option("--protocol", type=click.Choice(["TCP", "UDP", "SCTP"]), default="TCP")
@click.option("--type", "type_", type=click.Choice(["ClusterIP", "NodePort", "LoadBalancer"]))
@click.option("--name", help="[default: the object's]")
@click.option("--cluster-ip", help="None makes it headless.")
@click.option("--session-affinity", type=click.Choice(["None", "ClientIP"]))
@connected
@writing
def expose(
    writer: Writer, choice: Choice, port: int | None, target_port: str | None, protocol: str, **flags: Any
) -> None:
    """Put a Service in front of a pod or a workload."""
    for target, obj in choice.objects(writer.session):
        selector = obj["metadata"].get("labels") if target.resource == PODS else obj.get("spec", {}).get("selector")
        if not selector or "matchExpressions" in selector:
            raise MkubeError(f"{target} has no plain labels by which a Service could select its pods")
        found = [(port, protocol)] if port else _ports_of(obj["spec"])
        if not found and flags["cluster_ip"] != "None":
            raise MkubeError(f"{target} declares no port; give one with --port")
        behind = int(target_port) if target_port and target_port.isdigit() else target_port
        ports = [
            {"port": number, "protocol": kind, "targetPort": behind or number}
            | ({"name": f"port-{place}"} if len(found) > 1 else {})
            for place, (number, kind) in enumerate(found, 1)
        ]
        optional = {
            "type": flags["type_"],
            "clusterIP": flags["cluster_ip"],
            "sessionAffinity": flags["session_affinity"],
        }
        spec = {"selector": selector.get("matchLabels", selector), "ports": ports}
        spec |= {field: value for field, value in optional.items() if value}
        labels = obj["metadata"].get("labels")
        service = create_named(
            writer, SERVICES, flags["name"] or target.name, {"spec": spec}, labels=labels, report=False
        )
        writer.report(service, "exposed")


def _ports_of(spec: Object) -> list[tuple[int, str]]:
    containers = spec.get("template", {}).get("spec", spec).get("containers", ())
    declared = spec.get("ports") or [port for container in containers for port in container.get("ports", ())]
    return [(port.get("containerPort") or port["port"], port["protocol"]) for port in declared]
