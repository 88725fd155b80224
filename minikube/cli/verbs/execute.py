"""exec, attach and cp."""

import os
import posixpath
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from minikube.api.errors import MkubeError
from minikube.api.resources import PODS
from minikube.cli.kube import pods
from minikube.cli.kube.options import complete_pods, container_option, with_session
from minikube.cli.kube.remote import ContainerRef, use_tty
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, get
from minikube.cli.options import stacked
from minikube.cli.output import warn
from minikube.client.wire import check_name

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


@click.command()
@click.argument("source", type=click.Path(readable=False))
@click.argument("destination", type=click.Path(readable=False))
@container_option
@with_session
def cp(session: ApiSession, source: str, destination: str, container: str | None) -> None:
    """Copy files to or from a container, whose side is written [NAMESPACE/]POD:PATH. Its image needs tar."""
    if (":" in source) == (":" in destination):
        raise click.UsageError("exactly one side must be in a pod, as in `mkube cp notes.txt web-0:/tmp/`")
    where, _, remote = (source if ":" in source else destination).partition(":")
    if not remote:
        raise click.UsageError(f"give a path after {where}:")
    namespace, _, name = where.rpartition("/")
    pod = ObjectRef(PODS, check_name(namespace or session.namespace), check_name(name))
    remote_container = ContainerRef(session, pod, pods.choose_container(get(session, pod)[0], container))
    if ":" in source:
        _download(remote_container, posixpath.normpath(remote), Path(destination))
    else:
        _upload(Path(source), remote_container, remote)


def _container(session: ApiSession, word: str, container: str | None, quiet: bool) -> ContainerRef:
    pod = pods.preferred_pod(session, *pods.resolve(session, word))
    return ContainerRef(session, ObjectRef.of(PODS, pod), pods.choose_container(pod, container, quiet=quiet))


def _upload(local: Path, remote_container: ContainerRef, remote: str) -> None:
    if remote_container.run(["test", "-d", remote]) == 0:
        remote = posixpath.join(remote, os.path.basename(os.path.abspath(local)))
    folder, name = posixpath.split(posixpath.normpath(remote))
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w") as packer:
            packer.add(local, name)
        archive.seek(0)
        _check_tar(remote_container.run(["tar", "-xmof", "-", "-C", folder or "."], stdin=archive.fileno()))


def _download(remote_container: ContainerRef, remote: str, local: Path) -> None:
    folder, name = posixpath.split(remote)
    if local.is_dir() and remote_container.run(["test", "-d", remote]) != 0:
        local /= name
    with tempfile.TemporaryFile() as archive:
        _check_tar(
            remote_container.run(["tar", "-chf", "-", "-C", folder or ".", "--", name or "."], stdout=archive.write)
        )
        archive.seek(0)
        with tarfile.open(fileobj=archive) as unpacker:
            for member in unpacker:
                _unpack(unpacker, member, name or ".", local)


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, root: str, local: Path) -> None:
    """The container wrote the archive, so only plain files and folders, and only beneath `local`, come out of it."""
    within = Path(posixpath.relpath(posixpath.normpath(member.name), root))
    if ".." in within.parts or member.name.startswith("/") or not (member.isfile() or member.isdir() or member.islnk()):
        warn(f"skipping {member.name}, which is not a file or folder within {root}")
    elif member.isdir():
        (local / within).mkdir(parents=True, exist_ok=True)
    elif content := archive.extractfile(member):
        with (local / within).open("wb") as file:
            shutil.copyfileobj(content, file)
        (local / within).chmod(member.mode & 0o755 | 0o600)


def _check_tar(code: int) -> None:
    if code:
        raise MkubeError(f"tar in the container ended with exit code {code}")
