import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from minikube.images.image import Credentials
from minikube.runtime.errors import Gone, StartError
from minikube.runtime.namespaces import run_in, socket_in
from minikube.runtime.spec import Limits, Security
from tests.support.clusters import IMAGES
from tests.support.images import read_archive
from tests.support.registry import PASSWORD, USER, running_registry
from tests.support.waiting import eventually


async def test_a_container_has_its_own_root_environment_and_exit_code(pods):
    script = "echo $$ $HOSTNAME $HOME $GREETING $PWD; touch /mine; exit 3"

    container = await pods.start(script, env={"GREETING": "hello"}, working_dir="/made/up")

    exit_ = (await pods.runtime.wait_container(container.id)).exit
    assert (exit_.code, exit_.reason) == (3, "Error")
    assert await pods.log(container) == "1 pod /root hello /made/up\n"
    assert (await pods.exit("test ! -e /mine")).reason == "Completed"


async def test_the_host_image_has_our_python_and_nothing_else_of_the_home(pods):
    script = """
        python3 -c 'import ssl, sys, yaml; print(sys.version)'; python -c 'print(6 * 7)'
        echo private > /usr/written-by-a-test && ls /etc/shadow /etc/ssl/private ~/.bashrc ~/.ssh /home/* 2>/dev/null
    """

    assert (await pods.output(script, image="host")).splitlines() == [sys.version, "42"]
    assert not Path("/usr/written-by-a-test").exists()
    assert await pods.output("python -c 'print(1)'", image="host", security=Security(user="1000")) == "1"


async def test_the_pause_image_ends_cleanly_when_asked(pods):
    container = await pods.start(image="registry.k8s.io/pause:3.9")
    await eventually(lambda: Path(f"/proc/{container.pid}/syscall").read_text().startswith(("128 ", "137 ")))

    assert (await pods.runtime.stop_container(container.id, 60)).exit.code == 0


async def test_what_cannot_start_says_why(pods):
    for fields, cause in [
        ({"argv": ["nope"]}, 'exec: "nope": executable file not found in $PATH'),
        ({"argv": ["/nope"]}, "stat /nope: no such file or directory"),
        ({"argv": ["/etc/passwd"]}, "permission denied"),
        ({"argv": []}, "no command specified"),
        ({"env": {"A": "\0"}}, "invalid argument or environment"),
        ({"security": Security(user="ghost")}, "unable to find user ghost"),
        ({"working_dir": "/etc/passwd/x"}, "cannot make the working folder"),
        ({"stop_signal": "SIGNOPE"}, "the stop signal 'SIGNOPE' is unknown"),
    ]:
        exit_ = await pods.exit(**fields)

        assert (exit_.code, exit_.reason) == (128, "StartError")
        assert cause in exit_.message


async def test_stopping_sends_the_stop_signal_and_then_kills(pods):
    polite = await pods.start("trap 'exit 7' USR1; echo up; sleep 600 & wait", stop_signal="USR1")
    stubborn = await pods.start("sleep 600")
    await pods.printed(polite, "up")

    assert (await pods.runtime.stop_container(polite.id, 60)).exit.code == 7
    patient = asyncio.create_task(pods.runtime.stop_container(stubborn.id, 600))
    assert (await pods.runtime.stop_container(stubborn.id, 0.05)).exit.code == 137
    assert (await patient).exit.code == 137


async def test_nginx_and_busybox_share_processes_and_localhost(pods):
    await pods.sandbox(pid_namespace="pod")
    nginx, busybox = await pods.start(image="nginx"), await pods.start("sleep 600")
    await pods.printed(nginx, "start worker process ")

    assert "Welcome to nginx" in await pods.exec(busybox, "wget -qO- 127.0.0.1")
    assert "1 root /pause" in " ".join((await pods.exec(busybox, "ps -o pid,user,args")).split())
    await pods.runtime.stop_container(nginx.id, 0)

    async def its_worker_went_too_and_was_reaped():
        return "nginx" not in await pods.exec(busybox, "ps")

    await eventually(its_worker_went_too_and_was_reaped)


async def test_namespaces_are_the_pods_or_the_nodes(pods):
    script = "for kind in net ipc pid; do readlink /proc/self/ns/$kind; done; hostname; ls /dev/shm; touch /dev/shm/x"
    for name in ("a", "b"):
        await pods.sandbox(name, node_network=True, node_ipc=True, pid_namespace="node")

    first, second = [(await pods.output(script, sandbox=name)).split() for name in ("a", "b")]
    own, neighbour = [(await pods.output(script)).split() for _ in range(2)]

    assert second == [*first, "x"] and first[3] == "node-1"
    assert first[0] == f"net:[{os.stat(pods.runtime.netns).st_ino}]"
    assert not set(first) & {*own, *(os.readlink(f"/proc/self/ns/{kind}") for kind in ("net", "ipc", "pid"))}
    assert (own[:2], own[3:], neighbour[3:]) == (neighbour[:2], ["pod"], ["pod", "x"])


async def test_a_container_can_join_anothers_processes(pods):
    target = await pods.start(argv=["sleep", "600"])

    assert await pods.output("cat /proc/1/comm", pid_namespace_of=target.id) == "sleep"


async def test_sysctls_apply_to_the_pod_and_never_beyond_it(pods):
    await pods.sandbox(sysctls={"net.core.somaxconn": "77", "kernel/shm_rmid_forced": "1"})

    assert await pods.output("cat /proc/sys/net/core/somaxconn /proc/sys/kernel/shm_rmid_forced") == "77\n1"
    for name in ("vm.no_such_setting", "net/../vm/no_such_setting"):
        with pytest.raises(StartError, match="no namespace of the pod's own"):
            await pods.sandbox("other", sysctls={name: "1"})
    with pytest.raises(StartError, match=r"cannot set the sysctl net\.nope"):
        await pods.sandbox("other", sysctls={"net.nope": "1"})


async def test_the_daemon_can_work_inside_a_pods_network(pods):
    sandbox = await pods.sandbox()
    with await socket_in(sandbox.netns) as listener:
        listener.bind(("127.0.0.1", 80))
        listener.listen()

        assert "0100007F:0050" in await pods.output("cat /proc/net/tcp")
    inside = await run_in(sandbox.netns, ["readlink", "/proc/self/ns/net"])
    assert inside.stdout.decode().strip() == os.readlink(sandbox.netns) != os.readlink("/proc/thread-self/ns/net")


async def test_a_container_over_its_memory_limit_is_oom_killed(pods):
    exit_ = await pods.exit(
        argv=["dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"], limits=Limits(memory=2**24)
    )

    assert (exit_.code, exit_.reason) == (137, "OOMKilled")


async def test_a_memory_limit_too_low_to_start_under_is_named(pods):
    await pods.sandbox(limits=Limits(memory=4096))

    with pytest.raises(StartError, match="is the memory limit too low"):
        await pods.start("true", limits=Limits(memory=4096))


async def test_limits_are_set_and_usage_is_measured(pods):
    limits = Limits(cpu=0.5, memory=2**26, pids=5)
    container = await pods.start("head -c 8m /dev/zero > /dev/shm/x; echo up; exec sleep 600", limits=limits)
    await pods.printed(container, "up")

    usage = (await pods.runtime.usage())[container.id]
    shown = await pods.exec(container, "cd /sys/fs/cgroup; cat cpu/cpu.cfs_quota_us cpu.max 2>/dev/null")

    assert 8 * 2**20 <= usage.memory_bytes < 2**26 and usage.cpu_seconds > 0
    assert shown.split()[0] == "50000"
    assert "can't fork" in await pods.exec(container, "for n in 1 2 3 4 5 6; do sleep 600 >&- 2>&- & done")


async def test_a_dead_pause_takes_its_containers_and_is_reported(pods):
    container, noticed = await pods.start("echo last words; sleep 600"), []
    await pods.printed(container, "last words")

    with pods.runtime.watch(noticed.append):
        os.kill(pods.runtime.sandboxes()["pod"].pid, signal.SIGKILL)
        await eventually(lambda: noticed == ["pod", "pod"])

    assert not pods.runtime.sandboxes()["pod"].alive
    with pytest.raises(Gone):
        await pods.start("true")
    assert (await pods.sandbox()).alive
    assert pods.runtime.containers("pod")[container.id].exit.code == 137
    assert await pods.log(container) == "last words\n"


async def test_redis_is_pulled_with_a_password_and_serves_as_its_own_user(pods, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with running_registry(tmp_path, password=True) as registry:
        name = registry.push("redis", read_archive(IMAGES / "redis.tar"))
        config = (await pods.images.pull(name, [Credentials(USER, PASSWORD)])).config

    redis = await pods.start(image=name, security=Security(user=config.user), working_dir=config.working_dir)
    await pods.printed(redis, "Ready to accept connections")

    assert await pods.exec(redis, "redis-cli save; stat -c %U /data/dump.rdb") == "OK\nredis"
    await pods.images.remove(name)


async def test_a_child_that_is_killed_for_memory_shows_in_the_reason(pods):
    exit_ = await pods.exit("dd if=/dev/zero of=/dev/null bs=64M count=1; exit 0", limits=Limits(memory=16 << 20))

    assert exit_.reason == "OOMKilled"
