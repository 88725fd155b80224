import pytest

from minikube.testing import ApiError, Cluster, MkubeError
from tests.support.clusters import EXAMPLES, IMAGES, MKUBE, run
from tests.support.pods import container, mount, pod
from tests.support.webhooks import configuration, rule, webhook

JOB = """
apiVersion: batch/v1
kind: Job
metadata: {name: greet}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: busybox, command: [echo, hello]}]
"""
GADGETS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def test_an_image_is_loaded_into_the_user_s_cache_and_runs(home):
    with Cluster() as cluster:
        cluster.load_image(IMAGES / "busybox.tar")
        cluster.apply(JOB)
        assert cluster.wait("job/greet")["status"]["succeeded"] == 1
        assert cluster.logs("job/greet") == "hello\n"
        with pytest.raises(MkubeError, match="does not exist"):
            cluster.load_image("missing.tar")

    assert "busybox" in home.mkube("image", "ls")
    assert list((home.home / "clusters").iterdir()) == []
    with pytest.raises(MkubeError, match="not running"):
        cluster.apply(JOB)


def test_a_cluster_waits_for_no_pod_and_leaves_no_snapshot(home, tmp_path):
    volumes = [{"name": "out", "hostPath": {"path": str(tmp_path)}}]
    stubborn = container("sleep 3600", image="host", volumeMounts=[mount("out")])
    with Cluster() as cluster:
        cluster.add_node("extra")
        for node in cluster.nodes:
            cluster.apply(pod(node, stubborn, nodeName=node, volumes=volumes, terminationGracePeriodSeconds=3600))
            cluster.wait(f"pod/{node}")
        cluster.remove_node("extra")
        run(*MKUBE, "snapshot", "save", "monday", env=cluster.env)

    assert list(home.home.glob("clusters/*")) == list(home.home.glob("snapshots/*")) == []


async def test_objects_are_applied_waited_for_and_refused_even_within_an_event_loop(home):
    with Cluster(control_plane_only=True, fake_nodes=2) as whole, whole.isolated() as cluster:
        elsewhere = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "elsewhere"}}
        applied = cluster.apply(elsewhere, config_map("here"), config_map("there", namespace="elsewhere"))
        assert [each["metadata"].get("namespace") for each in applied] == [None, cluster.namespace, "elsewhere"]

        cluster.apply(str(EXAMPLES / "web.yaml"))
        assert cluster.wait("deploy/web")["status"]["availableReplicas"] == 3
        assert cluster.why() == ""
        assert len(cluster.get_all("pods", labels="app=web")) == 3
        assert cluster.in_namespace("elsewhere").get("cm/there")

        with pytest.warns(UserWarning, match="seLinuxOptions"):
            cluster.apply(JOB + "      securityContext: {seLinuxOptions: {level: s0}}\n")
        with pytest.raises(ApiError) as refusal:
            cluster.apply(config_map("fine"), config_map("NOT_FINE"))
        assert (refusal.value.code, refusal.value.reason) == (422, "Invalid")
        with pytest.raises(TimeoutError, match="it does not exist"):
            cluster.wait("configmap/fine", timeout=0.1)
        with pytest.raises(MkubeError, match='no kind "gizmo"'):
            cluster.get("gizmo/any")


def test_commands_run_in_the_namespace_and_a_condition_of_an_earlier_spec_does_not_count(home):
    with Cluster(control_plane_only=True) as whole, whole.isolated() as cluster:
        cluster.run("apply", "-f", "-", stdin=f"{JOB}---{GADGETS}---\n{config_map('apart', namespace='default')}")
        assert cluster.get("job/greet") and whole.get_all("jobs") == [] and whole.get("cm/apart")
        with pytest.raises(MkubeError, match=r"`mkube get job/absent` exited with 1: .* not found"):
            cluster.run("get", "job/absent")

        cluster.wait("crd/gadgets.example.com")
        cluster.apply({"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "one"}})
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}}
        cluster.patch("gadget/one", ready, subresource="status")
        cluster.wait("gadget/one")
        cluster.patch("gadget/one", {"spec": {"size": 2}})
        with pytest.raises(TimeoutError, match="did not become ready"):
            cluster.wait("gadget/one", timeout=0.1)


@pytest.mark.filterwarnings("ignore:.*does not act on it")
def test_what_a_test_added_to_the_api_cannot_block_its_clean_up_or_the_next_test(home):
    dead = webhook({"url": "https://127.0.0.1:1"}, rule("*/*"))
    held = configuration("Mutating", "held", dead) | {"metadata": {"name": "held", "finalizers": ["example.com/a"]}}
    binding = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding"}
    binding |= {"metadata": {"name": "a"}, "spec": {"policyName": "a", "validationActions": ["Deny"]}}
    api_service = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.a.test"}}
    api_service["spec"] = {"group": "a.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    api_service["spec"]["service"] = {"namespace": "default", "name": "absent"}

    def names(kind):
        return [each["metadata"]["name"] for each in cluster.get_all(kind)]

    with Cluster(control_plane_only=True) as cluster:
        cluster.apply(configuration("Validating", "shared"))
        with cluster.isolated() as test:
            test.apply(binding, api_service, configuration("Validating", "dead", dead), held)

        cluster.wait_deleted(f"namespace/{test.namespace}")
        assert names("validatingwebhookconfigurations") == ["shared"]
        assert names("mutatingwebhookconfigurations") == names("validatingadmissionpolicybindings") == []
        assert "v1.a.test" not in names("apiservices")
