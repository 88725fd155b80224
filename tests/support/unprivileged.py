"""Running a command as an ordinary user, who exists only in a mount namespace made for that command.

python -m tests.support.unprivileged with-ids|without-ids COMMAND...
"""

import os
import sys
import tempfile
from pathlib import Path

from minikube.runtime import linux

UID, FIRST_SUBORDINATE_ID = 54321, 700_000
ROOT = Path(__file__).parents[2]


def as_user(*, subordinate_ids=True):
    """What to put before a command. Give the user a folder with `os.chown(folder, UID, UID)`."""
    return (sys.executable, "-P", __file__, "with-ids" if subordinate_ids else "without-ids")


def _cover(path, text):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        os.chmod(file.name, 0o644)
        linux.mount(file.name, path, flags=linux.MS_BIND)


def _expose(folders):
    """Python or the checkout may lie in a home that the user cannot enter: show them, and no more of it."""
    trees = {folder: linux.clone_tree(str(folder)) for folder in folders}
    for folder, tree in sorted(trees.items()):
        for above in reversed(folder.parents):
            if above.exists() and not above.stat().st_mode & 0o001:
                linux.mount("tmpfs", str(above), "tmpfs", options="mode=755")
        if not folder.exists():
            folder.mkdir(parents=True)
            linux.attach_tree(tree, os.open(folder, os.O_PATH))


def main(ids, *command):
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    os.umask(0o022)
    _cover("/etc/passwd", f"root:x:0:0::/root:/bin/sh\ntester:x:{UID}:{UID}::/nonexistent:/bin/sh\n")
    for path in ("/etc/subuid", "/etc/subgid"):
        _cover(path, f"tester:{FIRST_SUBORDINATE_ID}:65536\n" if ids == "with-ids" else "")
    _expose({Path(sys.prefix), Path(sys.base_prefix), ROOT})
    os.environ.update(HOME="/nonexistent", USER="tester")
    os.execvp("setpriv", ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups", "--", *command])


if __name__ == "__main__":
    main(*sys.argv[1:])
