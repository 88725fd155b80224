"""Running without root: a user namespace in which the user is 0, and their subordinate ids are 1 and up."""

import os
import pwd
import shutil
import subprocess
from contextlib import suppress

from minikube.runtime import files, linux
from minikube.runtime.errors import RuntimeFailure

_CAP_SYS_ADMIN = 21
_APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


def is_root() -> bool:
    """Whether this is a root that may make namespaces and mounts. A Docker container's root may not."""
    effective = files.read("/proc/self/status").partition("CapEff:")[2].split()[0]
    return os.geteuid() == 0 and bool(int(effective, 16) >> _CAP_SYS_ADMIN & 1)


def subordinate_range(path: str, user: str = "") -> tuple[str, str] | None:
    """The first id and the count that /etc/subuid or /etc/subgid grants a user, by default this one."""
    names = {user or str(os.geteuid())}
    with suppress(KeyError):
        names.add(user or pwd.getpwuid(os.geteuid()).pw_name)
    with suppress(OSError):
        for row in (line.strip().split(":") for line in files.read(path).splitlines()):
            if len(row) == 3 and row[0] in names:
                return row[1], row[2]
    return None


def has_subordinate_ids() -> bool:
    ranges = subordinate_range("/etc/subuid") and subordinate_range("/etc/subgid")
    return bool(ranges and shutil.which("newuidmap") and shutil.which("newgidmap"))


def namespace_fix() -> str:
    """What to do about the likeliest reason why this machine refuses namespaces."""
    for path, forbidding, fix in (
        (_APPARMOR_SWITCH, "1", "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 (AppArmor forbids them)"),
        ("/proc/sys/kernel/unprivileged_userns_clone", "0", "sudo sysctl kernel.unprivileged_userns_clone=1"),
        ("/proc/sys/user/max_user_namespaces", "0", "sudo sysctl user.max_user_namespaces=15000"),
    ):
        with suppress(OSError):
            if files.read(path).strip() == forbidding:
                return f"run as root, or: {fix}"
    return "run as root; inside a container, start that container with --privileged"


def become_root() -> None:
    """Enter a new user namespace, unless this process is root already. It must have a single thread."""
    if is_root():
        return
    uid, gid = os.geteuid(), os.getegid()
    # Only a process that stays outside can have the setuid helpers write the maps.
    helper = _start_mapper(uid, gid) if has_subordinate_ids() else None
    try:
        linux.unshare(linux.CLONE_NEWUSER)
        if helper:
            helper.communicate(b"\n")
        if not files.read("/proc/self/uid_map"):
            files.write("/proc/self/uid_map", f"0 {uid} 1")
        if not files.read("/proc/self/gid_map"):
            files.write("/proc/self/setgroups", "deny")
            files.write("/proc/self/gid_map", f"0 {gid} 1")
    except OSError as error:
        if helper and helper.returncode is None:
            helper.communicate()
        raise RuntimeFailure(f"cannot make a user namespace ({error.strerror}); {namespace_fix()}") from None


def _start_mapper(uid: int, gid: int) -> subprocess.Popen[bytes]:
    script = 'read go && newuidmap "$0" 0 "$1" 1 1 "$2" "$3" && newgidmap "$0" 0 "$4" 1 1 "$5" "$6"'
    uids, gids = subordinate_range("/etc/subuid") or (), subordinate_range("/etc/subgid") or ()
    arguments = [str(os.getpid()), str(uid), *uids, str(gid), *gids]
    return subprocess.Popen(["/bin/sh", "-c", script, *arguments], stdin=subprocess.PIPE)
