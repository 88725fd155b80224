"""Opening the image cache, for the commands that change it."""

from minikube.cluster import config
from minikube.cluster.folder import Folder
from minikube.images.store import ImageStore
from minikube.runtime.users import become_root


def writable_store(folder: Folder, mirrors: list[str] | None = None) -> ImageStore:
    folder.make_home()
    if mirrors is None and (remembered := config.load(folder)):
        mirrors = remembered.registry_mirrors
    become_root()  # Files in layers keep their owners.
    return ImageStore(folder.images, mirrors or (), docker_login=True)
