"""The order in which a pod's containers start, restart and stop: init and ephemeral containers, policies and hooks."""

import pytest

from tests.support.conformance import conformance, slow
from tests.support.pods import IDLE, Given, command, conditions, container, mount, pod
from tests.support.waiting import until

given = Given()
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def state(status):
    """As a word: `running`, or the reason for waiting or for having ended."""
    ((kind, details),) = status["state"].items()
    return details.get("reason", kind)


def initialise(rest, name, policy, scripts, main, done):
    """The first status of a new pod that is `done`. None before it may show a container that began out of turn."""
    inits = [container(script, name=f"init-{index}") for index, script in enumerate(scripts)]
    created = rest.post("pods", pod(name, container(main), initContainers=inits, restartPolicy=policy))
    since = created["metadata"]["resourceVersion"]
    with rest.watch("pods", fieldSelector=f"metadata.name={name}", resourceVersion=since) as events:
        for status in (event["object"]["status"] for event in events):
            if "containerStatuses" not in status:
                continue
            unfinished = [each for each in status["initContainerStatuses"] if state(each) != "Completed"]
            assert conditions(status)["Initialized"]["status"] == str(not unfinished), status
            assert all(each["ready"] == (each not in unfinished) for each in status["initContainerStatuses"]), status
            if unfinished:
                later = *status["initContainerStatuses"][-len(unfinished) :][1:], *status["containerStatuses"]
                assert {state(each) for each in later} == {"PodInitializing"}, status
                assert status["phase"] in ("Pending", "Failed"), status
            if done(status):
                return status
    pytest.fail("the watch ended early")


def runs(status):
    return [
        (state(each), each["restartCount"]) for each in status["initContainerStatuses"] + status["containerStatuses"]
    ]


@pytest.mark.parametrize(
    ("policy", "main", "phase", "last"),
    [
        pytest.param(
            "Never", "true", "Succeeded", "Completed", marks=conformance("init-container-starts-app-restartnever-pod")
        ),
        pytest.param(
            "Always", IDLE, "Running", "running", marks=conformance("init-container-starts-app-restartalways-pod")
        ),
    ],
    ids=["Never", "Always"],
)
def test_init_containers_run_once_and_in_turn(rest, policy, main, phase, last):
    status = initialise(rest, policy.lower(), policy, ["sleep 0.3"] * 2, main, lambda status: status["phase"] == phase)

    assert runs(status) == [("Completed", 0), ("Completed", 0), (last, 0)]


@conformance("init-container-fails-stops-app-restartnever-pod")
def test_a_failed_init_container_ends_a_pod_that_never_restarts(rest):
    status = initialise(rest, "doomed", "Never", ["true", "false"], "true", lambda status: status["phase"] == "Failed")

    initialized = conditions(status)["Initialized"]
    assert runs(status) == [("Completed", 0), ("Error", 0), ("PodInitializing", 0)]
    assert initialized["reason"] == "ContainersNotInitialized"
    assert initialized["message"] == "containers with incomplete status: [init-1]"


@conformance("init-container-fails-stops-app-restartalways-pod")
@pytest.mark.parametrize("restarts", [1, pytest.param(3, marks=slow)])
def test_a_failing_init_container_is_tried_again_and_holds_all_others_back(rest, restarts):
    def has_restarted(status):
        return status["initContainerStatuses"][0]["restartCount"] >= restarts

    status = initialise(rest, f"stuck-{restarts}", "Always", ["false", "true"], IDLE, has_restarted)

    initialized = conditions(status)["Initialized"]
    assert status["phase"] == "Pending"
    assert status["initContainerStatuses"][0]["lastState"]["terminated"]["exitCode"] == 1
    assert initialized["reason"] == "ContainersNotInitialized"
    assert initialized["message"] == "containers with incomplete status: [init-0 init-1]"


# Its first run fails, its second succeeds, and its third stays.
THREE_RUNS = f"echo >> /scratch/runs; case $(wc -l < /scratch/runs) in 1) exit 1;; 2) exit 0;; esac; {IDLE}"


@conformance("Container Runtime, Restart Policy, Pod Phases")
@given(
    *(
        pod(
            f"policy-{each.lower()}",
            container(THREE_RUNS, volumeMounts=[mount("scratch")]),
            restartPolicy=each,
            **SCRATCH,
        )
        for each in ("Never", "OnFailure", "Always")
    )
)
@pytest.mark.parametrize(
    ("policy", "phase", "expected"),
    [
        ("never", "Failed", ("Error", 0, False)),
        ("onfailure", "Succeeded", ("Completed", 1, False)),
        ("always", "Running", ("running", 2, True)),
    ],
)
def test_the_restart_policy_decides_which_exits_are_final(pods, rest, policy, phase, expected):
    name = f"policy-{policy}"

    pods.container(name, lambda status: (state(status), status["restartCount"], status["ready"]) == expected)

    assert conditions(pods.phase(name, phase))["Ready"]["status"] == str(expected[-1])


@pytest.fixture(scope="module")
def server(pods, rest):
    """A pod whose log shows each path that was asked for."""
    pods.ready("server")
    return rest.get("pods/server")


def hook(kind, server, path):
    address = server["status"]["podIP"]
    if kind == "exec":
        return command(f"wget -qO- http://{address}:8080{path}")
    return {"httpGet": {"host": address, "port": 8080, "path": path, "scheme": kind.upper()}}


SERVE = "mkdir /www; cd /www; touch poststart-exec prestop-exec; exec httpd -fvv -p 8080"


@given(pod("server", container(SERVE, readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1})))
@pytest.mark.parametrize(
    ("when", "kind"),
    [
        pytest.param("postStart", "exec", marks=conformance("Pod Lifecycle, post start exec hook")),
        pytest.param("postStart", "http", marks=conformance("Pod Lifecycle, post start http hook")),
        pytest.param(
            "preStop",
            "exec",
            marks=[conformance("Pod Lifecycle, prestop exec hook"), conformance("Pods, prestop hook")],
        ),
        pytest.param("preStop", "http", marks=conformance("Pod Lifecycle, prestop http hook")),
        ("postStart", "https"),  # The server has no TLS, and is called all the same.
    ],
)
def test_a_hook_calls_another_pod_at_its_time(pods, rest, server, when, kind):
    name = f"{when.lower()}-{kind}"
    hooked = container(lifecycle={when: hook(kind, server, f"/{name}")})

    def calls():
        return rest.send("GET", "pods/server/log").text.count(f"url:/{name}\n")

    rest.post("pods", pod(name, hooked, nodeName=server["spec"]["nodeName"], terminationGracePeriodSeconds=15))
    pods.ready(name)
    until(lambda: calls() == (1 if when == "postStart" else 0))

    rest.delete(f"pods/{name}")
    until(lambda: rest.get(f"pods/{name}", 404))
    until(lambda: calls() == 1)


def debugger(name):
    return container(f"echo I am {name}; {IDLE}", name=name, stdin=True, tty=True)


@conformance("Ephemeral Container Creation")
@conformance("Ephemeral Container, update ephemeral containers")
@given(pod("debugged"))
def test_ephemeral_containers_are_added_by_a_patch_or_an_update(pods, rest):
    path = "pods/debugged/ephemeralcontainers"
    pods.ready("debugged")

    def wait_for(*names):
        status = pods.container("debugged", lambda status: status["state"]["running"], called=names[-1])
        assert (status["ready"], status["restartCount"]) == (False, 0)
        assert [each["name"] for each in rest.get(path)["spec"]["ephemeralContainers"]] == list(names)
        until(lambda: rest.send("GET", "pods/debugged/log", container=names[-1]).text == f"I am {names[-1]}\n")
        assert pods.sh("debugged", "echo marco", called=names[-1]) == "marco\n"

    def add_by_update():
        current = rest.get("pods/debugged")
        current["spec"]["ephemeralContainers"].append(debugger("extra"))
        rest.put(path, current)

    rest.patch(path, {"spec": {"ephemeralContainers": [debugger("first")]}}, "strategic")
    wait_for("first")
    until(add_by_update)
    wait_for("first", "extra")
    status = pods.ready("debugged")
    assert [each["name"] for each in status["ephemeralContainerStatuses"]] == ["extra", "first"]
    assert status["containerStatuses"][0]["restartCount"] == 0
