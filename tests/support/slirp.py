"""Stand-ins for slirp4netns. Each function returns a PATH that leads to its own first."""

import os

from tests.support.clusters import program


def fake_slirp(folder, script):
    (folder / "slirp4netns").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "slirp4netns").chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def old_slirp(folder):
    """Like version 1.0.1, it does not know --disable-dns."""
    refuse = "echo \"slirp4netns: unrecognized option '--disable-dns'\" >&2; exit 1"
    return fake_slirp(folder, f'case "$*" in *--disable-dns*) {refuse}; esac; exec {program("slirp4netns")} "$@"')
