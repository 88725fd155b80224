"""An image ready to run, and the other plain values that the store deals in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from minikube.api.errors import MkubeError

Progress = Callable[[int, int], None]  # Called on the event loop with the bytes done and the bytes in all.


class ImageError(MkubeError):
    """An image could not be found, fetched or unpacked."""


class AccessDenied(ImageError):
    """The registry wants other credentials, or hides that there is no such repository."""


class InvalidReference(ImageError):
    """The text is not an image's name."""


@dataclass(frozen=True, slots=True)
class Credentials:
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ImageConfig:
    """How the image's author wants it run."""

    entrypoint: Sequence[str] = ()
    cmd: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    user: str = ""
    working_dir: str = "/"
    stop_signal: str = "SIGTERM"
    volumes: Sequence[str] = ()
    # A pod uses none of the rest. It is for the images that are built from this one, and for other tools.
    labels: Mapping[str, str] = field(default_factory=dict)
    exposed_ports: Sequence[str] = ()  # Such as "80/tcp".
    shell: Sequence[str] = ()
    on_build: Sequence[str] = ()
    healthcheck: Mapping[str, Any] = field(default_factory=dict)  # With Docker's names: Test, Interval and so on.
    author: str = ""


@dataclass(frozen=True, slots=True)
class Image:
    name: str  # In full, as in "docker.io/library/nginx:latest".
    id: str  # "repository@sha256:..." if it was pulled, else the "sha256:..." of its configuration.
    source: Literal["builtin", "built", "loaded", "pulled", "tagged"]
    size: int  # Bytes, as fetched.
    config: ImageConfig
    layers: Sequence[str]  # Folders, the lowest first.
    machine_folders: Sequence[str] = ()  # Folders of this machine that the image shows at their own paths.
    hidden_folders: Sequence[str] = ()  # Folders within those, which it shows empty.
