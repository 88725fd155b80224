"""logs: of one container as kubectl gives it, or of many, merged."""

import re
import threading
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from queue import Queue
from typing import Any

import click

from minikube.api.errors import ApiError, MkubeError
from minikube.api.resource import Object
from minikube.api.resources import PODS
from minikube.cli.kube import pods
from minikube.cli.kube.session import Session, connected
from minikube.cli.kube.targets import Target, everywhere, get, with_kinds
from minikube.cli.options import Duration

COLOURS = ("cyan", "green", "yellow", "magenta", "blue")
SELECTOR_TAIL = 10
STATUS_LISTS = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")


@click.command()
@click.argument("word", metavar="[POD | TYPE/NAME]", required=False, shell_complete=pods.complete_pods)
@click.argument("container_word", metavar="[CONTAINER]", required=False)
@pods.container_option
@click.option("-l", "--selector", "labels", default="", help="Every pod with these labels.")
@everywhere
@click.option("--all-containers", is_flag=True, help="Every container of each pod.")
@click.option("--all-pods", is_flag=True, hidden=True, expose_value=False)  # kubectl needs telling; mkube does not.
@click.option("-f", "--follow", is_flag=True, help="Go on as they are written, for new pods of a workload too.")
@click.option("-p", "--previous", is_flag=True, help="The container's run before this one.")
@click.option("--tail", type=int, help="Only this many last lines of each container.")
@click.option("--since", type=Duration(), help="Only lines younger than this, like 5m.")
@click.option("--since-time", metavar="RFC3339", help="Only lines after this time.")
@click.option("--timestamps", is_flag=True, help="Begin each line with its time.")
@click.option("--limit-bytes", type=click.IntRange(min=1), help="At most this much of each container.")
@click.option("--prefix", is_flag=True, help="Begin each line with its pod and container. Implied for many pods.")
@click.option("--grep", metavar="REGEX", help="Only matching lines. With no pod named, search every container.")
@connected
def logs(session: Session, word: str | None, labels: str, all_namespaces: bool, grep: str | None, **flags: Any) -> None:
    """Print containers' logs. A workload's pods are merged, in order of time."""
    if word and (labels or all_namespaces):
        raise click.UsageError("name a pod or a workload, or give -l or -A, but not both")
    if not (word or labels or all_namespaces or grep):
        raise click.UsageError("name a pod, as in `mkube logs web-0`, or a workload, as in `mkube logs deploy/web`")
    everywhere_searched = Target(PODS, "" if all_namespaces else session.namespace, labels=labels)
    target = pods.pods_of(*pods.subject(session, word)) if word else everywhere_searched
    tail = SELECTOR_TAIL if flags["tail"] is None and labels and not grep else flags["tail"]
    reader = Reader(
        session,
        query={
            "follow": flags["follow"],
            "previous": flags["previous"],
            "tailLines": tail if tail is not None and tail >= 0 else None,
            "sinceSeconds": flags["since"] and max(round(flags["since"]), 1),
            "sinceTime": flags["since_time"],
            "limitBytes": flags["limit_bytes"],
        },
        container=flags["container"] or flags["container_word"],
        all_containers=flags["all_containers"] or not (word or labels),
        timestamps=flags["timestamps"],
        prefix=flags["prefix"] or (not target.name and not (labels and not grep)),
        namespaces=all_namespaces,
        pattern=_compiled(grep) if grep else None,
    )
    if target.name and not reader.all_containers:
        reader.print_one(get(session, target)[0])
    elif flags["follow"]:
        reader.follow(target)
    else:
        reader.print_merged(get(session, target))


@dataclass(frozen=True)
class Reader:
    session: Session
    query: Object
    container: str | None
    all_containers: bool
    timestamps: bool
    prefix: bool
    namespaces: bool
    pattern: re.Pattern[bytes] | None

    def print_one(self, pod: Object) -> None:
        container = pods.choose_container(pod, self.container)
        if self.prefix or self.pattern:
            for _, line in self._lines(pod, container):
                click.echo(line, nl=False)
            return
        query = {**self.query, "container": container, "timestamps": self.timestamps}
        with self.session.rest.open("GET", Target.of(PODS, pod).path("log"), query=query) as response:
            while chunk := response.read1():
                click.echo(chunk, nl=False)

    def print_merged(self, found: list[dict[str, Any]]) -> None:
        if not found:
            click.echo("No pods found.", err=True)
        lines: list[tuple[bytes, str]] = []
        for pod in found:
            for container, _ in self._runs(pod):
                with self.session.going_on():
                    lines += self._lines(pod, container)
        for _, line in sorted(lines, key=lambda timed: timed[0]):
            click.echo(line, nl=False)
        self.session.failed |= bool(self.pattern) and not lines  # As grep does.

    def follow(self, target: Target) -> None:
        """A thread for each run of each container, and one that finds new runs. All printing happens here."""
        inbox: Queue[Callable[[], None]] = Queue(maxsize=1000)
        followed: set[tuple[str, str, int]] = set()

        def relay(pod: Object, container: str) -> None:
            try:
                for _, line in self._lines(pod, container):
                    inbox.put(partial(click.echo, line, nl=False))
            except MkubeError as error:
                inbox.put(partial(click.echo, f"{pod['metadata']['name']}: {error}", err=True))

        def discover() -> None:
            try:
                for pod in self._changes(target):
                    for container, run in self._runs(pod):
                        if (this_run := (pod["metadata"]["uid"], container, run)) not in followed:
                            followed.add(this_run)
                            threading.Thread(target=relay, args=(pod, container), daemon=True).start()
            except MkubeError as error:
                inbox.put(partial(_raise, error))

        threading.Thread(target=discover, daemon=True).start()
        while True:
            inbox.get()()

    def _changes(self, target: Target) -> Iterator[Object]:
        rest = self.session.rest
        while True:
            listing = rest.call("GET", target.collection, query=target.selectors)
            yield from with_kinds(target, listing)
            query = {**target.selectors, "resourceVersion": listing["metadata"]["resourceVersion"]}
            try:
                yield from (pod for change, pod in rest.watch(target.collection, query) if change != "DELETED")
            except ApiError as error:
                if error.reason != "Expired":
                    raise

    def _runs(self, pod: Object) -> list[tuple[str, int]]:
        """The wanted containers that have a log, each with the number of its present run."""
        wanted = (
            None
            if self.all_containers and not self.container
            else pods.choose_container(pod, self.container, quiet=True)
        )
        return [
            (status["name"], status["restartCount"])
            for each in STATUS_LISTS
            for status in pod.get("status", {}).get(each) or ()
            if wanted in (None, status["name"])
            and (status.get("lastState") or (not self.query["previous"] and "waiting" not in status["state"]))
        ]

    def _lines(self, pod: Object, container: str) -> Iterator[tuple[bytes, str]]:
        """Each with its time."""
        target = Target.of(PODS, pod)
        source = f"[{f'{target.namespace}/' * self.namespaces}pod/{target.name}/{container}] "
        label = click.style(source, fg=COLOURS[zlib.crc32(source.encode()) % len(COLOURS)]) * self.prefix
        query = {**self.query, "container": container, "timestamps": True}
        with self.session.rest.open("GET", target.path("log"), query=query) as response:
            for line in response:
                time, _, text = line.partition(b" ")
                if self.pattern is None or self.pattern.search(text):
                    yield time, label + (line if self.timestamps else text).decode(errors="replace").rstrip("\n") + "\n"


def _compiled(pattern: str) -> re.Pattern[bytes]:
    try:
        return re.compile(pattern.encode())
    except re.error as error:
        raise click.BadParameter(f"not a regular expression: {error}", param_hint="--grep") from error


def _raise(error: Exception) -> None:
    raise error
