"""The verbs that stay connected, as real processes."""

import filecmp
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from urllib.request import urlopen

RUN = "--image=busybox --image-pull-policy=IfNotPresent --restart=Never"


def test_get_follows_changes_until_it_is_interrupted(mkube):
    mkube.ok("create configmap first")
    with (
        mkube.running("get cm -l '!x' -w --output-watch-events") as table,
        mkube.running("get cm/first -w -o yaml") as documents,
    ):
        table.expect(r"EVENT +NAME +DATA +AGE\nADDED +first +0")
        documents.expect("name: first")
        mkube.ok("label configmap first x=1")
        table.expect(r"DELETED +first +0")
        documents.expect(r'---\napiVersion: v1\n(.*\n)+ +x: "1"')

        table.process.send_signal(signal.SIGINT)
        assert table.wait() == 130


def test_exec_passes_input_whole(zoo_mkube):
    assert zoo_mkube.process("exec -i full -c main -- wc -c", "x" * 3_000_000) == (0, "3000000\n", "")


def test_exec_gives_a_terminal_that_follows_the_windows_size(zoo_mkube):
    with zoo_mkube.running("exec -it full -c main -- sh", terminal=True) as shell:
        shell.expect("# ")
        shell.resize(31, 97)
        shell.type("until stty size | grep 97; do sleep 0.1; done; sh -c 'echo $((6 * 7)); exec sleep 600'\r")
        shell.expect(r"31 97\s+42")
        shell.type("\x03")
        shell.expect("# ")
        shell.type("exit 3\r")
        assert shell.wait() == 3


def test_run_gives_a_shell_and_removes_its_pod(mkube):
    with mkube.running(f"run -it --rm shell {RUN} -- sh", terminal=True) as shell:
        shell.expect("press")
        shell.type("\r")
        shell.expect("# ")
        shell.type("echo $((6 * 7)); exit 5\r")
        shell.expect('(?s)42.*pod "shell" deleted.*Waiting for pod/shell to be deleted')
        assert shell.wait() == 5
    assert mkube.ok("get pods -o name") == ""


def test_run_loses_nothing_that_was_said_before_it_attached(mkube):
    assert mkube.process(f"run -i --rm -q piped {RUN} -- sh -c 'echo early; tr a-z A-Z'", "late\n") == (
        0,
        "early\nLATE\n",
        "",
    )
    with mkube.running(f"run -it --rm quick {RUN} -- echo at once", terminal=True) as quick:
        quick.expect("at once")
        assert quick.wait() == 0


def test_cp_carries_a_folder_there_and_back(zoo_mkube, tmp_path):
    (tmp_path / "there" / "inner").mkdir(parents=True)
    (tmp_path / "there" / "inner" / "a b").write_bytes(os.urandom(300_000))

    zoo_mkube.ok(f"cp {tmp_path}/there full:/scratch")
    zoo_mkube.ok(f"cp full:/scratch/there {tmp_path}/back")
    zoo_mkube.ok(f"cp 'test-cli-zoo/full:/scratch/there/inner/a b' {tmp_path}")

    for copy in ("back/inner/a b", "a b"):
        assert filecmp.cmp(tmp_path / "there/inner/a b", tmp_path / copy, shallow=False)
    missing = zoo_mkube(f"cp full:/nothing {tmp_path}/nothing")
    assert missing.code == 1
    assert "No such file" in missing.err


def test_port_forward_carries_several_connections_to_a_services_port(zoo_mkube):
    with zoo_mkube.running("port-forward svc/full :80") as forward, ThreadPoolExecutor(4) as pool:
        url = f"http://{forward.expect(r'from (.+) -> 8080')[1]}/big"

        def size(_):
            with urlopen(url, timeout=30) as reply:
                return len(reply.read())

        assert list(pool.map(size, range(8))) == [1_000_000] * 8

        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as line:
            line.sendall(b"HEAD /big HTTP/1.0\r\n\r\n")
            line.shutdown(socket.SHUT_WR)
            assert b"200 OK" in line.recv(1000)


def test_following_a_deployments_logs_takes_in_its_new_pods(mkube):
    mkube.ok("create deployment web --image=host -- sh -c 'echo I am $HOSTNAME; trap exit TERM; sleep 600 & wait'")
    said = r"\[pod/(web-\S+)/host\] I am \1\n"

    with mkube.running("logs deploy/web -f") as logs:
        first = logs.expect(said)[1]
        mkube.ok("scale deploy/web --replicas=2")
        assert logs.expect(said)[1] != first


def test_colour_is_for_terminals_that_want_it(zoo_mkube):
    with zoo_mkube.running("get pod full", terminal=True) as get:
        get.expect("\x1b\\[32mRunning\x1b\\[0m   0")
    with zoo_mkube.running("get pod full", terminal=True, NO_COLOR="1") as get:
        get.expect(" Running   0")
    assert "\x1b" not in zoo_mkube.ok("get pod full")
