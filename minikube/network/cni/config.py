"""Reading a network configuration: a list of plug-ins (`.conflist`), or a single one (`.conf`)."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minikube.network.errors import NetworkError

VERSIONS = ("0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")  # These also sort as text.
CHAINS_SINCE, CHECK_SINCE = "0.3.0", "0.4.0"
NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9_.-]*")
MAX_BYTES = 1 << 20
TO_DO_WITHOUT = "--cni-config '' --cni-bin ''"


@dataclass(frozen=True)
class PluginList:
    name: str
    version: str
    plugins: list[dict[str, Any]]
    folder: str  # Where the programs are.
    disable_check: bool = False

    @property
    def replaces_link(self) -> bool:
        """Whether it gives the pod its link and address. Otherwise it follows mkube's own link."""
        return bool(self.plugins) and "ipam" in self.plugins[0]

    def takes(self, capability: str) -> bool:
        return any(plugin.get("capabilities", {}).get(capability) for plugin in self.plugins)


def load(file: str, folder: str) -> PluginList:
    """The arguments are those of `--cni-config` and `--cni-bin`."""
    if not (file and folder):
        raise NetworkError(f"--cni-config FILE and --cni-bin DIR go together; give both, or neither: {TO_DO_WITHOUT}")
    try:
        plugins = _parse(Path(file), folder)
        for plugin in plugins.plugins:
            for name in filter(None, (plugin["type"], plugin.get("ipam", {}).get("type"))):
                _check_program(Path(folder, name))
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}"
    except ValueError as error:
        problem = str(error)
    else:
        return plugins
    raise NetworkError(
        f"cannot use the CNI configuration {file}: {problem}; correct it, or do without: {TO_DO_WITHOUT}"
    )


def _parse(file: Path, folder: str) -> PluginList:
    document = _read(file)
    if not (isinstance(name := document.get("name"), str) and NAME.fullmatch(name)):
        raise ValueError('it needs a "name" of letters, digits, "_", "." and "-" that starts with a letter or digit')
    plugins = document.get("plugins", [document] if "type" in document else [])
    if not isinstance(plugins, list):
        raise ValueError('"plugins" must be a list')
    if not ("type" in document or _flag(document, "loadOnlyInlinedPlugins")):
        plugins += map(_read, sorted((file.parent / name).glob("*.conf")))
    if not plugins:
        raise ValueError('it names no plug-in, by "plugins" or by "type"')
    for number, plugin in enumerate(plugins, 1):
        _check_plugin(plugin, f"plug-in {number}")
    parsed = PluginList(name, _version(document), plugins, folder, _flag(document, "disableCheck"))
    if parsed.version < CHAINS_SINCE and (len(plugins) > 1 or not parsed.replaces_link):
        raise ValueError(f'a plug-in can follow another, or mkube\'s link, only from "cniVersion": "{CHAINS_SINCE}"')
    return parsed


def _read(file: Path) -> dict[str, Any]:
    with file.open("rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"{file.name} is larger than 1 MiB")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file.name} is not JSON, which has no comments or trailing commas ({error})") from None
    if not isinstance(document, dict):
        raise ValueError(f"{file.name} must hold one JSON object")
    return document


def _version(document: dict[str, Any]) -> str:
    """The highest that it offers."""
    if not isinstance(others := document.get("cniVersions", []), list):
        raise ValueError('"cniVersions" must be a list')
    if known := [each for each in VERSIONS if each in (document.get("cniVersion"), *others)]:
        return known[-1]
    raise ValueError(f'its "cniVersion" must be one of {", ".join(VERSIONS)}')


def _flag(document: dict[str, Any], key: str) -> bool:
    """Versions before 1.0.0 wrote these as strings."""
    if (text := str(document.get(key, False)).lower()) not in ("true", "false"):
        raise ValueError(f'"{key}" must be true or false')
    return text == "true"


def _check_plugin(plugin: object, title: str) -> None:
    if not isinstance(plugin, dict):
        raise ValueError(f"{title} must be an object")
    for key in ("ipam", "capabilities"):
        if not isinstance(plugin.get(key, {}), dict):
            raise ValueError(f'"{key}" of {title} must be an object')
    if not all(isinstance(value, bool) for value in plugin.get("capabilities", {}).values()):
        raise ValueError(f'each of the "capabilities" of {title} must be true or false')
    for holder in filter(None, (plugin or {"type": None}, plugin.get("ipam"))):
        name = holder.get("type")
        if not (isinstance(name, str) and re.fullmatch(r"[^/\\\0]+", name)):
            where = title if holder is not plugin.get("ipam") else f'"ipam" of {title}'
            raise ValueError(f'{where} needs a "type" that is the name of a program, with no folder')


def _check_program(path: Path) -> None:
    if not path.is_file():
        present = ", ".join(sorted(os.listdir(path.parent))[:20]) or "nothing"
        raise ValueError(f'--cni-bin {path.parent} has no program "{path.name}" (it has {present})')
    if not os.access(path, os.X_OK):
        raise ValueError(f"{path} is not executable (see chmod +x)")
    with path.open("rb") as program:
        if re.match(rb"\xef\xbb\xbf#!|#!.*\r\n", program.read(256)):
            raise ValueError(f"the script {path} cannot run with a byte order mark or Windows line endings")
