"""What a container may see and touch, and the limits that it reads for itself."""

import pytest

from tests.support.pods import Given, job, mount

given = Given()


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


@given(job("devices", "echo $(ls /dev | grep -v core)"))  # Not every kernel has a /proc/kcore to link to.
def test_dev_is_minimal(pods):
    usual = "fd full mqueue null ptmx pts random shm stderr stdin stdout termination-log tty urandom zero"

    assert pods.output("devices") == [usual]


READ_ONLY = "awk '$4 ~ /^ro/ {print $2}' /proc/mounts"


@given(
    job("masked", f"cat /proc/interrupts /proc/keys /proc/timer_list 2>/dev/null; ls /sys/firmware; {READ_ONLY}"),
    job("privileged", f"mount -t tmpfs scratch /tmp && {READ_ONLY}", securityContext={"privileged": True}),
)
def test_proc_and_sys_are_masked_or_read_only_unless_privileged(pods):
    shown = pods.output("masked")

    assert all(line.startswith("/") for line in shown)
    assert {"/proc/sys", "/sys"} <= set(shown)
    assert "/proc/sys" not in pods.output("privileged")


@given(job("descriptors", "exec ls /proc/self/fd"))
def test_no_descriptor_is_inherited(pods):
    assert pods.output("descriptors") == ["0", "1", "2", "3"]  # The last is the listing's own.


@given(
    job(
        "linked",
        "ln -s /dev/stdout /logs/out; ln -s /dev/stderr /logs/err; echo out > /logs/out; echo err > /logs/err",
        securityContext={"runAsUser": 101},
        volumeMounts=[mount("logs")],
        spec={"volumes": [{"name": "logs", "emptyDir": {}}]},
    )
)
def test_an_ordinary_user_can_log_through_links_to_its_output(pods):
    assert sorted(pods.output("linked")) == ["err", "out"]


ON_EITHER_VERSION = "cpu.max cpu/cpu.cfs_quota_us memory.max memory/memory.limit_in_bytes"
LIMITS = f"cd /sys/fs/cgroup; cat {ON_EITHER_VERSION} 2>/dev/null | cut -d ' ' -f 1"


@given(
    job("guaranteed", LIMITS, resources={"limits": {"cpu": "100m", "memory": "64Mi"}}),
    job("pooled", LIMITS, spec={"resources": {"limits": {"cpu": "100m", "memory": "64Mi"}}}),
    job("burstable", "true", resources={"requests": {"cpu": "10m"}}),
    job("best-effort", "cat /proc/self/oom_score_adj"),
)
def test_resources_give_a_qos_class_and_show_in_the_containers_cgroup(pods):
    assert pods.output("guaranteed") == pods.output("pooled") == ["10000", str(64 * 2**20)]
    assert pods.output("best-effort") == ["1000"]
    classes = [pods.status(name)["qosClass"] for name in ("guaranteed", "burstable", "best-effort")]
    assert classes == ["Guaranteed", "Burstable", "BestEffort"]


@given(
    job(
        "sealed",
        "for file in hosts hostname resolv.conf; do echo >> /etc/$file && echo $file; done 2>/dev/null; true",
        securityContext={"readOnlyRootFilesystem": True},
    )
)
def test_a_read_only_root_leaves_only_the_hosts_file_writable(pods):
    assert pods.output("sealed") == ["hosts"]


@given(job("filtered", "unshare -U true 2>&1; echo $?", securityContext={"seccompProfile": {"type": "RuntimeDefault"}}))
def test_the_default_seccomp_profile_refuses_a_new_namespace(pods):
    complaint, code = pods.output("filtered")

    assert "Operation not permitted" in complaint and code == "1"
