"""exec and attach."""

from collections.abc import Sequence

import click

from minikube.api.resources import PODS
from minikube.cli.kube import pods
from minikube.cli.kube.options import complete_pods, container_option, with_session
from minikube.cli.kube.remote import ContainerRef, use_tty
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef
from minikube.cli.options import stacked

pod_argument = click.argument("word", metavar="POD | TYPE/NAME", shell_complete=complete_pods)
interactive = stacked(
    click.option("-i", "--stdin", is_flag=True, help="Pass it standard input."),
    click.option("-t", "--tty", is_flag=True, help="Give it a terminal."),
    click.option("-q", "--quiet", is_flag=True, help="Print only the container's output."),
)


@click.command("exec")
@pod_argument
@click.argument("command", metavar="-- COMMAND [ARGUMENT...]", nargs=-1, required=True)
@container_option
@interactive
@with_session
def execute(
    session: ApiSession, word: str, command: Sequence[str], container: str | None, stdin: bool, tty: bool, quiet: bool
) -> None:
    """Run a program in a container, and exit with its code."""
    remote_container = _container(session, word, container, quiet)
    if code := remote_container.run(command, stdin=0 if stdin else None, terminal=use_tty(tty, stdin)):
        click.echo(f"command terminated with exit code {code}", err=True)
        click.get_current_context().exit(code)


@click.command()
@pod_argument
@container_option
@interactive
@with_session
def attach(session: ApiSession, word: str, container: str | None, stdin: bool, tty: bool, quiet: bool) -> None:
    """Attach to a container's main process."""
    _container(session, word, container, quiet).run(None, stdin=0 if stdin else None, terminal=use_tty(tty, stdin))


def _container(session: ApiSession, word: str, container: str | None, quiet: bool) -> ContainerRef:
    pod = pods.preferred_pod(session, *pods.resolve(session, word))
    return ContainerRef(session, ObjectRef.of(PODS, pod), pods.choose_container(pod, container, quiet=quiet))
