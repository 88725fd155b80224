"""One pull: which address to ask, and getting the layers that the cache lacks."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from minikube.images.credentials import from_docker_login
from minikube.images.hosts import RegistryHosts
from minikube.images.image import Credentials, ImageConfig, ImageError, Progress
from minikube.images.manifest import Blob, parse_config
from minikube.images.reference import Reference
from minikube.images.registry import RegistryUnreachable, Repository, addresses, open_repository
from minikube.images.trees import Layer, Trees

_PARALLEL_DOWNLOADS = 3


class Fetched(NamedTuple):
    digest: str
    config: ImageConfig
    layers: Sequence[Layer]


async def fetch(
    reference: Reference,
    hosts: RegistryHosts,
    credentials: Sequence[Credentials],
    trees: Trees,
    workspace: Path,
    progress: Progress,
    *,
    known: str,
    docker_login: bool,
) -> Fetched | None:
    """None if the name still stands for the digest `known`. A mirror is never sent its registry's passwords."""

    async def fetch_from(address: str, given: Sequence[Credentials], host: str, mirror_of: str = "") -> Fetched | None:
        stored = await asyncio.to_thread(from_docker_login, f"{host}/{reference.path}") if docker_login else []
        opened = open_repository(address, reference.path, [*given, *stored], hosts.insecure, mirror_of=mirror_of)
        async with opened as repository:
            if known and await repository.current_digest(reference.version) == known:
                return None
            return await _fetch(repository, reference.version, trees, workspace, progress)

    failures = []
    for mirror in hosts.mirrors_of(reference.registry):
        host = mirror.split("://")[-1].rpartition("@")[2].partition("/")[0]  # Without a password: events show it.
        try:
            return await fetch_from(mirror, (), host, reference.registry)
        except ImageError as error:
            failures.append(f"the mirror {host}: {error}")
    for address in addresses(reference.registry, hosts.insecure):
        try:
            return await fetch_from(address, credentials, reference.registry)
        except ImageError as error:
            failure = error
            if not isinstance(error, RegistryUnreachable):
                break
    raise type(failure)("; ".join([*failures, str(failure)]))


async def _fetch(repository: Repository, version: str, trees: Trees, workspace: Path, progress: Progress) -> Fetched:
    digest, manifest = await repository.resolve(version)
    config, diff_ids = parse_config(await repository.read(manifest.config), len(manifest.layers))
    missing = {blob.digest: blob for blob in manifest.layers[trees.cached_layers(diff_ids)[0] :]}.values()
    done, total, slots = 0, sum(blob.size for blob in missing), asyncio.Semaphore(_PARALLEL_DOWNLOADS)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    async def download(blob: Blob) -> None:
        async with slots:
            await repository.download(blob, workspace / blob.digest, advance)

    try:
        async with asyncio.TaskGroup() as downloads:
            for blob in missing:
                downloads.create_task(download(blob))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    layers = [
        Layer(diff_id, blob.size, partial(_open, workspace / blob.digest))
        for diff_id, blob in zip(diff_ids, manifest.layers, strict=True)
    ]
    return Fetched(digest, config, layers)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")
