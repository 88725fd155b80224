"""cp, which runs tar in the container."""

import os
import posixpath
import shutil
import tarfile
import tempfile
from pathlib import Path

import click

from minikube.api.errors import MkubeError
from minikube.api.resources import PODS
from minikube.cli.kube import pods
from minikube.cli.kube.options import container_option, with_session
from minikube.cli.kube.remote import ContainerRef
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, get
from minikube.cli.output import warn
from minikube.client.wire import check_name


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
