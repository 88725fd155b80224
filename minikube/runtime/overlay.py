"""Stacking folders with overlayfs."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from minikube.runtime import linux


def mount(layers: Sequence[str], upper: str, work: str, target: str, flags: int) -> None:
    """The layers, lowest first, under the writable folder `upper`. EINVAL if that is on an unfit file system."""
    with ExitStack() as opened:

        def short(folder: str) -> str:
            """A path may be long, or have the commas and colons that separate the options."""
            opened.callback(os.close, fd := os.open(folder, os.O_PATH))
            return f"/proc/self/fd/{fd}"

        lower = ":".join(map(short, reversed(layers)))
        # Without `volatile` each unmount would sync the machine's whole disk.
        options = f"lowerdir={lower},upperdir={short(upper)},workdir={short(work)},userxattr,volatile"
        linux.mount("overlay", target, "overlay", flags, options)


def changes_to(folder: str, layers: Sequence[str]) -> list[str]:
    """What an image built from `host` has changed in a folder of the machine, as layers for that folder."""
    paths = (os.path.realpath(layer) + folder for layer in layers[1:])
    return [path for path in paths if os.path.isdir(path) and os.path.realpath(path) == path]
