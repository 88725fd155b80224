"""Whether systemd-logind will end a user's cluster when they log out."""

import configparser
import os
import pwd
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from minikube.runtime import cgroups
from minikube.runtime.checks import MissingFeature

SESSIONS, LINGERING = Path("/run/systemd/sessions"), Path("/var/lib/systemd/linger")
OWN_CGROUP = Path("/proc/self/cgroup")
CONFIG_FOLDERS = [Path(each, "systemd") for each in ("/etc", "/run", "/usr/local/lib", "/usr/lib")]  # The first wins.


def check_logout() -> Iterator[MissingFeature]:
    """The daemon gets a scope under the user's own systemd if it can, and otherwise stays in the login session."""
    if not SESSIONS.is_dir():
        return
    user = str(os.getuid())
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    linger = f"loginctl enable-linger {user}"
    if cgroups.scope_command() or "/user@" in OWN_CGROUP.read_text():
        if not (LINGERING / user).exists():
            problem = "your systemd user manager does not linger, so your last logout ends the cluster"
            yield MissingFeature("logout", problem, linger, False)
    elif _kills_sessions_of(user):
        problem = "logind has KillUserProcesses on for you, so logging out ends a cluster that this session started"
        fix = f"{linger}, and start it with `systemd-run --user --scope mkube up`"
        yield MissingFeature("logout", problem, fix, False)


def _kills_sessions_of(user: str) -> bool:
    """By logind.conf(5). Distributions build systemd with KillUserProcesses off."""
    main = [path for folder in CONFIG_FOLDERS if (path := folder / "logind.conf").exists()][:1]
    drop_ins = {path.name: path for folder in CONFIG_FOLDERS[::-1] for path in folder.glob("logind.conf.d/*.conf")}
    settings = configparser.ConfigParser(strict=False, interpolation=None, allow_no_value=True)
    for path in (*main, *(drop_ins[name] for name in sorted(drop_ins))):
        with suppress(configparser.Error, UnicodeError):  # logind skips what it cannot read, too.
            settings.read(path)

    def words(name: str) -> list[str]:
        return (settings.get("Login", name, fallback="") or "").split()

    if user in words("KillExcludeUsers"):
        return False
    if only := words("KillOnlyUsers"):
        return user in only
    return "".join(words("KillUserProcesses")).lower() in ("1", "yes", "y", "true", "t", "on")
