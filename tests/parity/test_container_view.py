"""What programs expect of a container because containerd gives it: cgroups, devices, terminals and /etc/hosts."""

import subprocess

import pytest

from tests.support.pods import Given, container, job, mount, pod
from tests.support.waiting import until

given = Given()


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


# Java gives up on every limit unless each of these v1 hierarchies is mounted, with the process in it.
HIERARCHIES = """
    cd /sys/fs/cgroup
    for name in cpu cpuacct cpuset memory; do
        if [ -e cgroup.procs ] || grep -qx 1 $name/cgroup.procs; then echo $name; fi
    done
"""


@given(job("hierarchies", HIERARCHIES))
def test_a_container_is_in_every_cgroup_that_java_looks_for(pods):
    assert pods.output("hierarchies") == ["cpu", "cpuacct", "cpuset", "memory"]


NEST = """
    cd /sys/fs/cgroup; cd memory 2>/dev/null
    find . -mindepth 1 -type d
    if mkdir inner 2>/dev/null; then echo 0 > inner/cgroup.procs && echo nested; else echo refused; fi
"""


@given(job("nesting", NEST, securityContext={"privileged": True}), job("not-nesting", NEST))
def test_only_a_privileged_container_makes_cgroups_and_it_sees_no_others(pods):
    assert pods.output("nesting") == ["nested"]
    assert pods.output("not-nesting") == ["refused"]


ENGINE = (
    "cd /sys/fs/cgroup; for name in freezer blkio systemd; do [ -e cgroup.procs ] || cat $name/tasks | head -1; done"
)


@given(job("engine", ENGINE, securityContext={"privileged": True}))
def test_a_privileged_container_is_in_the_hierarchies_that_a_container_engine_needs(pods):
    on_v2 = []

    assert pods.output("engine") in (["1"] * 3, on_v2)


VOLUMES = [{"name": "inner", "emptyDir": {}}, {"name": "outer", "emptyDir": {"medium": "Memory"}}]
NESTED = [mount("inner", "/outer/inner"), mount("outer")]


@given(job("mounts", "cut -d' ' -f2,4 /proc/mounts", volumeMounts=NESTED, spec={"volumes": VOLUMES}))
def test_mounts_are_listed_after_their_parents_and_memory_allows_setuid(pods):
    options = dict(map(str.split, pods.output("mounts")))
    chosen = ["/", "/dev", "/outer", "/outer/inner"]

    assert [path for path in options if path in chosen] == chosen
    assert list(options).index("/dev") < list(options).index("/dev/termination-log")
    assert "nosuid" not in options["/outer"]


LINK_LOCAL = """
    grep -qs 0 /proc/sys/net/ipv6/conf/eth0/disable_ipv6 || exec echo none
    until ip -6 -o address show eth0 | grep -o fe80; do sleep 0.1; done
"""


@given(job("ipv6", LINK_LOCAL))
def test_a_pod_has_a_link_local_address_by_which_glibc_decides_to_resolve_ipv6(pods):
    assert pods.output("ipv6") in (["fe80"], ["none"])


TERMINAL = "exec 3<>/dev/ptmx; stat -c '%g %a' /dev/pts/0"


@given(job("terminal", TERMINAL), job("users-terminal", TERMINAL, securityContext={"runAsUser": 1000}))
def test_a_new_terminal_belongs_to_the_tty_group(pods):
    assert pods.output("terminal") == pods.output("users-terminal") == ["5 620"]


@given(job("console", "echo hello > /dev/console", tty=True))
def test_a_containers_terminal_is_its_console(pods):
    assert pods.output("console") == ["hello"]


MKNOD = """
    [ -e /sys/fs/cgroup/devices ] && echo guarded
    for place in /tmp /dev /volume; do
        mknod $place/null2 c 1 3 && (: > $place/null2) && echo $place/null2
        mknod $place/kmsg2 c 1 11 && (: > $place/kmsg2) && echo $place/kmsg2
    done 2>/dev/null
    true
"""


@given(job("mknod", MKNOD, volumeMounts=[mount("volume")], spec={"volumes": [{"name": "volume", "emptyDir": {}}]}))
def test_of_the_devices_that_a_container_makes_only_harmless_ones_open(pods):
    without_a_device_cgroup = []

    assert pods.output("mknod") in (["guarded", "/tmp/null2", "/dev/null2", "/volume/null2"], without_a_device_cgroup)


@given(job("shared-memory", "cp /bin/busybox /dev/shm/echo && /dev/shm/echo ran"))
def test_a_program_runs_from_shared_memory(pods):
    assert pods.output("shared-memory") == ["ran"]


EDIT = container("echo 192.0.2.1 edited | tee /etc/hosts >> /etc/resolv.conf", "edit")


@given(
    job(
        "hosts",
        "grep -l edited /etc/hosts /etc/resolv.conf; grep -c hosts$ /etc/hosts",
        spec={"initContainers": [EDIT]},
    )
)
def test_the_hosts_file_alone_is_restored_for_each_container(pods):
    assert pods.output("hosts") == ["/etc/resolv.conf", "1"]


@given(pod("idle"))
def test_a_status_has_the_images_full_name(pods):
    pods.ready("idle")

    assert pods.container("idle")["image"] == "docker.io/library/busybox:latest"


def test_a_command_and_its_children_outlive_a_killed_client(pods):
    pods.ready("idle")
    child = "(trap '' HUP; until [ -e /tmp/go ]; do sleep 0.1; done; touch /tmp/child)"
    script = f"{child} & echo started; cat; touch /tmp/command"
    command = [*pods.kubectl.command, "exec", "-i", "idle", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as kubectl:
        started = kubectl.stdout.readline()
        kubectl.kill()
        kubectl.wait()

    assert started == b"started\n"
    until(lambda: "command" in pods.sh("idle", "ls /tmp"))
    until(lambda: "child" in pods.sh("idle", "touch /tmp/go; ls /tmp"))
