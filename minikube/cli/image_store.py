"""Opening the image cache, for the commands that change it."""

from minikube.cluster import config
from minikube.cluster.folder import Folder
from minikube.images.hosts import RegistryHosts
from minikube.images.store import ImageStore
from minikube.runtime.users import become_root


def writable_store(folder: Folder) -> ImageStore:
    """For a command that pulls nothing."""
    return _opened(folder, RegistryHosts())


def pulling_store(folder: Folder, mirrors: list[str] | None, insecure: list[str] | None) -> ImageStore:
    """What is None is as the cluster has it."""
    cluster = config.load(folder) or config.Config()
    mirrors = cluster.registry_mirrors if mirrors is None else mirrors
    return _opened(folder, RegistryHosts(mirrors, cluster.insecure_registries if insecure is None else insecure))


def _opened(folder: Folder, hosts: RegistryHosts) -> ImageStore:
    folder.make_home()
    become_root()  # Files in layers keep their owners.
    return ImageStore(folder.images, hosts, docker_login=True)
