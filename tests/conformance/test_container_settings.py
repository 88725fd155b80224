"""What a container runs, as whom, what it may do, and what it leaves behind: its log and its last message."""

import pytest

from tests.support.conformance import conformance, needs
from tests.support.pods import Given, container, job, mount, pod

given = Given()


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def running(name, image="busybox", **fields):
    """Its input stays open, so that a shell without a script waits."""
    return pod(name, {"name": "main", "image": image, "imagePullPolicy": "IfNotPresent", "stdin": True, **fields})


def command_line(pods, name):
    pods.ready(name)
    return pods.sh(name, "cat /proc/1/cmdline").split("\0")[:-1]


COMMAND_LINES = [
    pytest.param({}, marks=conformance("Containers, without command and arguments"), id="neither"),
    pytest.param({"args": ["cat", "-"]}, marks=conformance("Containers, with arguments"), id="arguments"),
    pytest.param({"command": ["cat"]}, marks=conformance("Containers, with command"), id="command"),
    pytest.param(
        {"command": ["cat"], "args": ["-"]}, marks=conformance("Containers, with command and arguments"), id="both"
    ),
]


@given(*(running("-".join(["line", *case.values[0]]), **case.values[0]) for case in COMMAND_LINES))
@pytest.mark.parametrize("fields", COMMAND_LINES)
def test_a_command_or_arguments_replace_the_images_cmd(pods, fields):
    expected = [*fields.get("command", ()), *fields.get("args", ())] or ["sh"]

    assert command_line(pods, "-".join(["line", *fields])) == expected


@pytest.fixture(scope="module")
def image_with_entrypoint(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("entrypoint")
    (folder / "Dockerfile").write_text('FROM busybox\nENTRYPOINT ["sh", "-s", "entry"]\nCMD ["default"]\n')
    cluster.mkube("image", "build", "-t", "with-entrypoint", folder)
    yield "with-entrypoint"
    cluster.mkube("image", "rm", "with-entrypoint")


@needs("an image with an entrypoint")
@pytest.mark.parametrize("fields", COMMAND_LINES)
def test_only_a_command_replaces_the_images_entrypoint(pods, rest, image_with_entrypoint, fields):
    name = "-".join(["entry", *fields])
    rest.post("pods", running(name, image_with_entrypoint, **fields))

    found = command_line(pods, name)
    rest.delete(f"pods/{name}", gracePeriodSeconds=0)

    if "command" in fields:
        assert found == fields["command"] + fields.get("args", [])
    else:
        assert found == ["sh", "-s", "entry", *fields.get("args", ["default"])]


@conformance("Kubelet, log output, default")
@given(job("talker", "echo to output; echo to errors >&2"))
def test_both_streams_reach_the_log(pods):
    assert sorted(pods.output("talker")) == ["to errors", "to output"]


def last_words(name, script, message, mark, **fields):
    given(job(name, script, **{"terminationMessagePolicy": "FallbackToLogsOnError", **fields}))
    return pytest.param(name, message, marks=mark)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        last_words(
            "fine-log",
            "echo -n logged",
            None,
            conformance("Container Runtime, TerminationMessage, from log output of succeeding container"),
        ),
        last_words(
            "fine-file",
            "echo -n logged; echo -n filed > /dev/termination-log",
            "filed",
            conformance("Container Runtime, TerminationMessage, from file of succeeding container"),
        ),
        last_words(
            "failed-log",
            "echo -n logged; false",
            "logged",
            conformance("Container Runtime, TerminationMessage, from container's log output of failing container"),
        ),
        last_words("failed-file", "echo -n logged; echo -n filed > /dev/termination-log; false", "filed", ()),
        last_words(
            "fine-elsewhere",
            "echo -n filed > /dev/elsewhere",
            "filed",
            conformance("Container Runtime, TerminationMessagePath, non-root user and non-default path"),
            terminationMessagePath="/dev/elsewhere",
            terminationMessagePolicy="File",
            securityContext={"runAsUser": 10000},
        ),
    ],
)
def test_the_log_is_the_message_only_of_a_failure_that_left_no_file(pods, name, message):
    pods.phase(name, "Succeeded" if name.startswith("fine") else "Failed")

    assert pods.ended(name).get("message") == message


@given(job("wordy", "seq 2000 > /dev/termination-log", *(container("true", name=name) for name in "abcde")))
def test_the_containers_of_a_pod_share_12_kib_for_their_messages(pods):
    written = "".join(f"{number}\n" for number in range(1, 2001))

    assert pods.ended("wordy")["message"] == written[-4096:][: 12 * 1024 // 6]


@conformance("Security Context, runAsUser=65534")
@given(job("nobody", "id -u", securityContext={"runAsUser": 65534}))
def test_a_container_runs_as_the_user_asked_for(pods):
    assert pods.output("nobody") == ["65534"]


@conformance("Security Context, privileged=false.")
@given(job("unprivileged", "ip link set lo down 2>&1; true", securityContext={"privileged": False}))
def test_an_unprivileged_container_cannot_change_its_links(pods):
    assert "Operation not permitted" in pods.output("unprivileged")[0]


WRITE = "exec 2>&1; echo written > /file; cat /file; true"


@conformance("Security Context, readOnlyRootFilesystem=false.")
@given(job("writable", WRITE, securityContext={"readOnlyRootFilesystem": False}))
def test_the_root_takes_writes(pods):
    assert pods.output("writable") == ["written"]


@conformance("Kubelet, pod with read only root file system")
@given(job("read-only", WRITE, securityContext={"readOnlyRootFilesystem": True}))
def test_a_read_only_root_refuses_writes(pods):
    assert pods.output("read-only")[0].endswith("can't create /file: Read-only file system")


def escalating(name, allowed):
    """Busybox drops root at once, but the kernel leaves /proc/self/* to root in a process that has been root."""
    mounts = [mount("tools")]
    setup = container("cp /bin/busybox /tools/stat; chmod 4755 /tools/stat", name="setup", volumeMounts=mounts)
    return job(
        name,
        "id -u; /tools/stat -c %u /proc/self/environ",
        securityContext={"runAsUser": 1000, "allowPrivilegeEscalation": allowed},
        volumeMounts=mounts,
        spec={"initContainers": [setup], "volumes": [{"name": "tools", "emptyDir": {}}]},
    )


@conformance("Security Context, allowPrivilegeEscalation=false.")
@given(escalating("may-escalate", True), escalating("may-not-escalate", False))
def test_a_setuid_program_gains_root_only_if_that_is_allowed(pods):
    assert pods.output("may-escalate") == ["1000", "0"]
    assert pods.output("may-not-escalate") == ["1000", "1000"]


def with_sysctls(name, script, sysctls):
    listed = [{"name": name, "value": value} for name, value in sysctls.items()]
    return job(name, script, spec={"securityContext": {"sysctls": listed}})


SHM = "cat /proc/sys/kernel/shm_rmid_forced"


@conformance("Sysctl, test sysctls")
@given(
    with_sysctls("dotted", SHM, {"kernel.shm_rmid_forced": "1"}),
    with_sysctls("slashed", SHM, {"kernel/shm_rmid_forced": "1"}),
    with_sysctls("untuned", SHM, {}),
)
def test_a_sysctl_is_set_for_its_pod_alone(pods):
    assert [pods.output(name) for name in ("dotted", "slashed", "untuned")] == [["1"], ["1"], ["0"]]


@conformance("Sysctls, reject invalid sysctls")
def test_a_pod_is_refused_for_each_malformed_sysctl(rest):
    names = "foo-", "kernel.shmmax", "safe-and-unsafe", "bar.."

    refusal = rest.post("pods", with_sysctls("mistuned", "true", dict.fromkeys(names, "1")), 422)

    fields = [cause["field"] for cause in refusal["details"]["causes"]]
    assert fields == [f"spec.securityContext.sysctls[{index}].name" for index in (0, 3)]
    assert [name for name in names if name in refusal["message"]] == ["foo-", "bar.."]


NODES_HOSTS = [{"name": "hosts", "hostPath": {"path": "/etc/hosts", "type": "File"}}]
ALIASES = [{"ip": "10.1.2.3", "hostnames": ["a", "b"]}]


def hosts_readers(name, **spec):
    """`main` has the file that it is given, and `own` mounts the node's over it."""
    own = container("cat /etc/hosts", name="own", volumeMounts=[mount("hosts", "/etc/hosts")])
    return job(name, "cat /etc/hosts", own, spec={"volumes": NODES_HOSTS, "hostAliases": ALIASES, **spec})


@conformance("Kubelet, managed etc hosts")
@conformance("Kubelet, hostAliases")
@given(hosts_readers("hosts"), hosts_readers("node-hosts", hostNetwork=True))
def test_the_hosts_file_is_made_for_a_pod_unless_it_mounts_one_or_shares_the_nodes_network(pods):
    made, copied = pods.output("hosts"), pods.output("node-hosts")
    mounted, nodes = (pods.kubectl("logs", name, "-c", "own").splitlines() for name in ("hosts", "node-hosts"))

    assert made[0] == "# Kubernetes-managed hosts file."
    assert f"{pods.status('hosts')['podIP']}\thosts" in made
    assert mounted == nodes and not {made[0], made[-1]} & set(mounted)
    assert copied[: len(nodes) + 1] == ["# Kubernetes-managed hosts file (host network).", *nodes]
    assert made[-2:] == copied[-2:] == ["# Entries added by HostAliases.", "10.1.2.3\ta\tb"]
