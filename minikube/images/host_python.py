"""The Python of `image: host`: the one that runs mkube, with the packages that it imports and their scripts.

A prefix may be a home or a project, so only its libraries are mounted. Its `bin` is rebuilt from the packages' own
lists of files: the real one also holds `activate`, where people keep secrets, and whatever else they put there.
"""

import csv
import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_CONDA_CA_BUNDLE = "ssl/cert.pem"
_LAUNCHERS = Path("/opt/python/bin")  # For a Python in /usr, which may lack the name `python`.


class HostPython:
    def __init__(self) -> None:
        self._prefix, self._base = Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()
        self._is_venv = self._prefix != self._base
        self._versioned_name = f"python{sysconfig.get_python_version()}{sys.abiflags}"
        self._interpreter = Path(sys.executable).resolve()
        if self._is_venv and self._interpreter.parent == self._prefix / "bin":  # `venv --copies`
            self._interpreter = (self._base / "bin" / self._versioned_name).resolve()
        # `site` has applied include-system-site-packages, to both the base's packages and the user's.
        self._has_base_packages = sys.base_prefix in site.PREFIXES
        prefixes = [self._prefix, *([self._base] if self._has_base_packages else [])]
        found = [(Path(each), prefix / "bin") for prefix in prefixes for each in site.getsitepackages([str(prefix)])]
        self._user_base = None
        if site.ENABLE_USER_SITE and os.path.isdir(user_site := site.getusersitepackages()):
            self._user_base = site.getuserbase()
            found.insert(len(found) if self._is_venv else 0, (Path(user_site), Path(self._user_base, "bin")))
        self._script_folders = {packages: scripts for packages, scripts in found if packages.is_dir()}

    @property
    def folders(self) -> list[Path]:
        """What must be mounted."""
        return [*self._libraries(), *self._script_folders]

    @property
    def other_packages(self) -> list[Path]:
        """Folders among the libraries that hold packages which this Python does not import."""
        found = {each.resolve() for library in self._libraries() for each in library.glob("python*/*-packages")}
        return sorted(found - {each.resolve() for each in self._script_folders})

    @property
    def version(self) -> object:
        """Changes when a package is installed or removed."""
        paths = [self._interpreter, *self._script_folders, *self._script_folders.values()]
        return sys.prefix, [(str(path), path.stat().st_mtime_ns) for path in paths if path.exists()]

    def environment(self, system_path: Sequence[str]) -> dict[str, str]:
        own = [each for each in map(str, self._script_folders.values()) if each not in system_path]
        env = {"PATH": ":".join(dict.fromkeys([str(self._launchers()), *own, *system_path])), "PYTHONUNBUFFERED": "1"}
        return env | ({"PYTHONUSERBASE": self._user_base} if self._user_base else {})

    def install(self, root: Path) -> None:
        """Write all that is not mounted into an image's tree. What lies in /usr is there already."""

        def in_image(path: Path) -> Path:
            (target := root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
            return target

        for file in filter(_is_outside_usr, [self._interpreter, *self._scripts(), self._base / _CONDA_CA_BUNDLE]):
            if file.is_file():
                shutil.copy(file, in_image(file))
        # A script's first line may use any of these names, and reach the prefix through a link.
        names = {"python", "python3", self._versioned_name, Path(sys.executable).name}
        links = {
            folder / name: self._interpreter for folder in (self._launchers(), self._base / "bin") for name in names
        }
        links |= {Path(sys.prefix): self._prefix, Path(sys.base_prefix): self._base}
        for link in filter(_is_outside_usr, links):
            with suppress(FileExistsError):
                in_image(link).symlink_to(links[link])
        if self._is_venv and _is_outside_usr(self._prefix):
            in_image(self._prefix / "pyvenv.cfg").write_text(
                f"home = {self._interpreter.parent}\n"
                f"include-system-site-packages = {str(self._has_base_packages).lower()}\n"
            )

    def _launchers(self) -> Path:
        return self._prefix / "bin" if self._is_venv or _is_outside_usr(self._prefix) else _LAUNCHERS

    def _libraries(self) -> list[Path]:
        """The standard library, and the shared libraries that conda, uv and pyenv keep beside it."""
        folders = (self._base / "lib", self._base / sys.platlibdir, Path(sysconfig.get_path("stdlib")).resolve())
        return [folder for folder in folders if _is_outside_usr(folder) and folder.is_dir()]

    def _scripts(self) -> Iterator[Path]:
        from importlib.metadata import distributions  # Slow to import, and needed only to build the image.

        for packages, scripts in self._script_folders.items():
            for distribution in distributions(path=[str(packages)]) if _is_outside_usr(scripts) else ():
                # Not `distribution.files`, which would stat each of many thousands.
                record = (distribution.read_text("RECORD") or "").splitlines()
                listed = [packages / row[0] for row in csv.reader(line for line in record if "bin/" in line)]
                declared = distribution.entry_points.select(group="console_scripts").names
                paths = {Path(os.path.normpath(path)) for path in (*listed, *(scripts / name for name in declared))}
                yield from (path for path in paths if path.parent == scripts)


def _is_outside_usr(path: Path) -> bool:
    return not path.is_relative_to("/usr")
