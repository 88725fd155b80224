"""Working with a running pod from kubectl: a shell, long output, copying, and its log."""

import os
import pty
import re
import select
import subprocess
import time

import pytest

from tests.support.pods import Given, job, pod
from tests.support.waiting import until

given = Given()


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def read_until(terminal, pattern):
    seen = b""
    while not re.search(pattern, seen):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)


def test_kubectl_run_gives_a_shell_and_removes_it(pods):
    ours, theirs = pty.openpty()
    command = [*pods.kubectl.command, "run", "shell", "-it", "--rm", "--restart=Never", "--image=busybox"]
    command.append("--image-pull-policy=IfNotPresent")
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as kubectl:
        try:
            read_until(ours, b"command prompt")
            os.write(ours, b"echo $((6 * 7)) $(tty)\n")
            read_until(ours, b"42 /dev/pts/")
            os.write(ours, b"exit 5\n")
            assert kubectl.wait(60) == 5
        finally:
            kubectl.kill()
            os.close(ours)
            os.close(theirs)

    until(lambda: pods.kubectl("get", "pod", "shell", "--ignore-not-found") == "")


@given(pod("talker"))
def test_exec_delivers_two_million_lines_to_a_slow_reader(pods):
    pods.ready("talker")
    command = [*pods.kubectl.command, "exec", "talker", "--", "seq", "2000000"]

    with subprocess.Popen(command, stdout=subprocess.PIPE) as kubectl:
        chunks = []
        while chunk := kubectl.stdout.read(2**19):
            chunks.append(chunk)
            time.sleep(0.05)

    assert kubectl.returncode == 0
    assert b"".join(chunks) == "".join(f"{number}\n" for number in range(1, 2_000_001)).encode()


def test_files_are_copied_both_ways(pods, tmp_path):
    (tmp_path / "sent").write_bytes(content := bytes(range(256)) * 1000)
    pods.ready("talker")

    pods.kubectl("cp", tmp_path / "sent", "talker:/tmp/file")
    pods.kubectl("cp", "talker:/tmp/file", tmp_path / "received")

    assert (tmp_path / "received").read_bytes() == content


@given(job("diarist", "echo one; echo two; sleep 2; echo three"))
def test_a_log_is_cut_by_lines_bytes_and_time(pods):
    assert pods.output("diarist") == ["one", "two", "three"]

    stamp, text = pods.kubectl("logs", "diarist", "--tail=1", "--timestamps").split()

    assert text == "three" and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z", stamp)
    assert pods.kubectl("logs", "diarist", f"--since-time={stamp}") == "three\n"
    assert pods.kubectl("logs", "diarist", "--since=1h", "--limit-bytes=5") == "one\nt"
