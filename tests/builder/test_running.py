"""Where RUN runs: its confinement and network, without root, on `host`, and with the cache on overlayfs."""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.building import Builder, listing, write
from tests.support.clusters import MKUBE, program, run
from tests.support.hosts import connected_hosts
from tests.support.images import Built, entry, tar
from tests.support.mock_http import serving
from tests.support.programs import running
from tests.support.registry import running_registry
from tests.support.unprivileged import FIRST_SUBORDINATE_ID, UID, as_user

# A name server that knows one address, and a web server that is its own proxy.
SERVERS = """
import http.server, socket, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(f"{sys.argv[1]} got {self.path}\\n".encode())
for port in (80, 3128):
    threading.Thread(target=http.server.HTTPServer(("", port), Handler).serve_forever).start()
names = socket.socket(type=socket.SOCK_DGRAM)
names.bind(("127.0.0.53", 53))
print("ready", flush=True)
for _ in range(100):
    query, client = names.recvfrom(512)
    answer = bytes.fromhex("c00c 0001 0001 0000003c 0004 c0a84d02") if query[-4:-2] == b"\\0\\1" else b""
    names.sendto(query[:2] + bytes([0x81, 0x80, 0, 1, 0, bool(answer), 0, 0, 0, 0]) + query[12:] + answer, client)
"""


def test_a_command_is_confined_as_a_container_is(builder):
    builder.ok(
        f"""FROM busybox
        RUN <<EOF
        set -e
        grep -E '^(CapEff|Seccomp):' /proc/self/status > /status
        echo $$ $(hostname) ${{FROM_THE_USER:-unset}} $(ls /proc/$$/fd | wc -l) >> /status
        test ! -e {builder.home}
        if mount -t tmpfs x /tmp || echo x > /proc/sys/kernel/hostname; then exit 1; fi\nEOF
        RUN --network=none ls /sys/class/net > /links""",
        env={"FROM_THE_USER": "leaked"},
    )

    assert builder.read("/status").split()[:7] == [
        "CapEff:",
        "00000000a80425fb",
        "Seccomp:",
        "2",
        "1",
        "mkube-build",
        "unset",
    ]
    assert builder.read("/links") == "lo\n"


@pytest.mark.parametrize("helper", ["slirp4netns", "pasta"])
def test_a_command_has_the_machines_egress_names_and_proxy_but_not_its_loopback(builder, helper, tmp_path):
    write(tmp_path, {"resolv.conf": "nameserver 127.0.0.53\n"})
    (tmp_path / "bin").mkdir()
    for name in (helper, "rm"):
        (tmp_path / "bin" / name).symlink_to(program(name))
    with connected_hosts(2) as (machine, internet):
        run(*machine.enter, "ip", "route", "add", "default", "via", internet.address)
        cover = f'mount --bind {tmp_path}/resolv.conf /etc/resolv.conf && PATH={tmp_path}/bin exec "$@"'
        builder = replace(builder, launcher=(*machine.enter, "unshare", "--mount", "sh", "-c", cover, "sh", *MKUBE))
        with (
            running(*machine.enter, sys.executable, "-c", SERVERS, "machine") as local,
            running(*internet.enter, sys.executable, "-c", SERVERS, "internet") as remote,
        ):
            local.expect("ready")
            remote.expect("ready")
            builder.ok(
                """FROM busybox
                RUN wget -qO- http://example.test/proxied > /log
                RUN wget -Y off -qO- http://example.test/direct >> /log
                RUN for each in 127.0.0.1 127.0.53.1 10.244.0.130 10.244.0.131; do \\
                        timeout 0.3 wget -Y off -qO- http://$each/ >> /log; done; true""",
                env={"http_proxy": "http://localhost:3128"},
            )

    assert builder.read("/log") == "machine got http://example.test/proxied\ninternet got /direct\n"
    assert "http_proxy" not in builder.image().config.env


def test_add_fetches_through_the_proxy(builder):
    with serving(lambda request: (200, {}, request.path.encode())) as proxy:
        builder.ok("FROM scratch\nADD http://example.test/file /", env={"http_proxy": proxy})

    assert builder.read("/file") == "http://example.test/file"


def test_a_heredoc_may_name_its_interpreter(builder):
    builder.ok('FROM busybox\nRUN <<-EOF\n\t#!/bin/awk -f\n\tBEGIN { print "from awk" > "/text" }\n\tEOF')

    assert builder.read("/text") == "from awk\n"


def test_a_missing_base_is_pulled_and_a_wrong_checksum_is_refused(builder, tmp_path):
    with running_registry(tmp_path) as registry:
        base = registry.push("base", Built([tar(entry("text", "pulled"))]))
        builder.ok(f"FROM {base}\nWORKDIR /app")
        error = builder.error(f"FROM scratch\nADD --checksum=sha256:{'0' * 64} http://{registry.host}/v2/ /file")
        missing = builder.error(f"FROM scratch\nADD http://{registry.host}/missing /")

    assert builder.read("/text") == "pulled"
    assert "does not match --checksum: it has sha256:" in error
    assert "answered 404" in missing


@pytest.mark.parametrize("subordinate_ids", [True, False])
def test_an_ordinary_user_builds(subordinate_ids):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), {"context/file": "text"})
        os.chown(folder, UID, UID)
        builder = Builder(
            Path(folder, "home"), Path(folder, "context"), (*as_user(subordinate_ids=subordinate_ids), *MKUBE)
        )
        builder.load_busybox()

        builder.ok("FROM busybox\nRUN rm -r /var/www\nCOPY --chown=nginx file /\nUSER nginx\nRUN id -u > /tmp/id")

        files = listing(builder.image())
        assert (files["/tmp/id"][3], "/var/www" in files) == (b"101\n", False)
        assert files["/file"][1] == (FIRST_SUBORDINATE_ID + 100 if subordinate_ids else UID)


def test_from_host_changes_the_image_and_not_the_machine(builder):
    write(builder.context, {"file": "copied\n"})

    builder.ok(
        """FROM host
        WORKDIR /usr/src/mkube-test
        COPY file .
        RUN rm /usr/bin/yes && python -c 'import click, shutil; shutil.copy("file", click.__path__[0])'
        RUN test ! -e /usr/bin/yes && cat $(python -c 'import click; print(click.__path__[0])')/file > /seen"""
    )

    assert builder.read("/seen") == "copied\n"
    assert shutil.which("yes") and not os.path.exists("/usr/src/mkube-test")


def test_the_cache_may_be_on_overlayfs(tmp_path):
    lower, upper, work, home, context = folders = [
        tmp_path / name for name in ("lower", "upper", "work", "home", "context")
    ]
    for folder in folders:
        folder.mkdir()
    run("mount", "-t", "overlay", "-o", f"lowerdir={lower},upperdir={upper},workdir={work},volatile", "overlay", home)
    try:
        builder = Builder(home, context)
        builder.load_busybox()
        builder.ok("FROM busybox\nRUN touch /one\nRUN rm /bin/vi\nRUN touch /two")
        files = listing(builder.image())
    finally:
        run("umount", home)

    assert ({"/one", "/two", "/bin/sh"} <= files.keys(), "/bin/vi" in files) == (True, False)


def test_a_terminal_shows_each_step_with_its_latest_output_and_time(builder):
    write(builder.context, {"Dockerfile": "FROM busybox\nRUN echo $((6*7)); sleep 0.5"})

    with running(*builder.command, env=builder.env | {"TERM": "xterm"}, terminal=True) as build:
        build.expect(r"  42")
        build.expect(r"\[1/1\] RUN echo .*\d\.\d s")
        build.expect("Built docker.io/library/app:latest")
