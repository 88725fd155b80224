import orjson
import pytest

from minikube.api import clock, yaml
from minikube.api.errors import BadRequest, Conflict
from minikube.api.patch import (
    FieldManager,
    fieldsets,
    merge_patch,
    only_times_differ,
    server_side_apply,
    starting_fields,
    track,
    with_last_applied,
)
from minikube.api.resources import PODS
from minikube.api.schema import decode, schema_for
from minikube.api.well_known import LAST_APPLIED

POD = schema_for(PODS)


def parsed(text):
    return {"apiVersion": "v1", "kind": "Pod", **yaml.load(text.encode()).documents[0]}


class Stored:
    """A pod and its managed fields, through a series of writes."""

    obj, managed = None, b""

    def update(self, manager, patch, subresource=""):
        new, _ = decode(POD, merge_patch(self.obj or {}, parsed(patch) if isinstance(patch, str) else patch))
        self.obj, self.managed = new, track(POD, self.obj, new, self.managed, self.writer(manager, subresource))

    def apply(self, manager, config, subresource="", force=False):
        writer = self.writer(manager, subresource)
        merged, self.managed = server_side_apply(POD, self.obj, parsed(config), self.managed, writer, force)
        self.obj, _ = decode(POD, merged)

    def writer(self, manager, subresource):
        return FieldManager(manager, "v1", subresource, ("spec",) if subresource else ("status",))

    @property
    def owners(self):
        return {entry["manager"]: list(fieldsets.paths(entry["fieldsV1"])) for entry in orjson.loads(self.managed)}


@pytest.fixture
def pod():
    return Stored()


def test_a_write_takes_what_it_changes_and_frees_what_it_removes(pod):
    pod.update("creator", "metadata: {name: p, labels: {a: '1', b: '1', c: '1'}}\nstatus: {phase: Pending}")
    pod.update("editor", "metadata: {labels: {a: '2', b: null}}")
    pod.update("kubelet", "status: {phase: Running}", "status")

    assert pod.owners == {
        "creator": [".metadata.labels", ".metadata.labels.c"],
        "editor": [".metadata.labels.a"],
        "kubelet": [".status.phase"],
    }


def test_appliers_share_a_list_and_each_removes_only_its_own(pod):
    pod.apply("a", "spec: {containers: [{name: one, image: x, args: [x]}, {name: two}]}")
    pod.apply("b", "spec: {containers: [{name: three}, {name: one, image: x}]}")
    pod.apply("a", "metadata: {name: p}")

    assert pod.obj["spec"]["containers"] == [
        {"name": "three", "resources": {}},
        {"name": "one", "image": "x", "resources": {}},
    ]
    assert list(pod.owners) == ["b"]


def test_a_list_key_that_is_left_out_takes_its_default(pod):
    pod.update("a", "spec: {containers: [{name: c, ports: [{containerPort: 80, protocol: TCP}]}]}")
    pod.apply("b", "spec: {containers: [{name: c, ports: [{containerPort: 80, name: web}]}]}")

    assert pod.obj["spec"]["containers"][0]["ports"] == [{"name": "web", "containerPort": 80, "protocol": "TCP"}]


def test_changing_anothers_field_is_a_conflict_unless_forced(pod):
    pod.update("editor", "spec: {hostname: a, nodeSelector: {x: a}}")
    config = "spec: {hostname: b, nodeSelector: {z: b}}"

    with pytest.raises(Conflict) as refusal:
        pod.apply("applier", config)
    pod.apply("applier", config, force=True)

    assert refusal.value.message.splitlines() == [
        'Apply failed with 2 conflicts: conflicts with "editor" using v1:',
        "- .spec.hostname",
        "- .spec.nodeSelector",
    ]
    assert pod.obj["spec"] == {"hostname": "b", "nodeSelector": {"z": "b"}}
    assert pod.owners == {"applier": [".spec.hostname", ".spec.nodeSelector"]}


def test_a_manager_owns_status_apart_from_the_rest(pod):
    pod.apply("a", "spec: {hostname: a}\nstatus: {phase: Pending}")
    pod.apply("a", "status: {reason: x}", "status")

    entries = {entry.get("subresource"): entry["fieldsV1"] for entry in orjson.loads(pod.managed)}
    assert entries == {None: {"f:spec": {"f:hostname": {}}}, "status": {"f:status": {"f:reason": {}}}}


def test_kubectl_takes_over_what_it_applied_client_side_unless_that_has_changed(pod):
    pod.update("kubectl-client-side-apply", with_last_applied(parsed("spec: {hostname: a, subdomain: a}")))
    pod.update("editor", "spec: {subdomain: edited}")

    with pytest.raises(Conflict, match=r'1 conflict: conflict with "editor" using v1: \.spec\.subdomain'):
        pod.apply("kubectl", "spec: {hostname: b, subdomain: b}")
    pod.apply("kubectl", "spec: {hostname: b}")

    assert '"spec":{"hostname":"b"}' in pod.obj["metadata"]["annotations"][LAST_APPLIED]


def test_a_cleared_record_starts_again_only_with_an_apply(pod):
    pod.update("a", "spec: {hostname: a}")
    assert starting_fields([{"manager": "unsound"}], pod.managed) == pod.managed
    pod.managed = starting_fields([{}], pod.managed)
    pod.update("a", "spec: {hostname: b}")
    assert pod.managed == b""

    with pytest.raises(Conflict, match="before-first-apply"):
        pod.apply("b", "spec: {hostname: c}")


def test_applying_the_same_again_changes_only_the_time(pod, monkeypatch):
    pod.apply("a", "spec: {hostname: a}")
    first = pod.managed
    monkeypatch.setattr(clock, "source", lambda: 2e9)

    pod.apply("a", "spec: {hostname: a}")
    assert only_times_differ(first, pod.managed)
    pod.apply("a", "spec: {nodeName: a}")
    assert not only_times_differ(first, pod.managed)


def test_the_oldest_updaters_are_folded_together(pod):
    for number in range(15):
        pod.update(f"m{number:02}", {"metadata": {"labels": {f"l{number}": "x"}}})

    assert len(pod.owners) == 10
    assert len(pod.owners["ancient-changes"]) == 1 + 6


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("spec: {colour: red}", ".spec.colour: field not declared in schema"),
        ("spec: {priority: high}", ".spec.priority: expected numeric"),
        ("spec: {containers: [{name: a}, {name: a}]}", '.spec.containers: duplicate entries for key [name="a"]'),
        ("spec: {containers: [{image: a}]}", "omits"),
        ("metadata: {managedFields: []}", "metadata.managedFields must be nil"),
    ],
)
def test_a_configuration_must_fit_the_schema(pod, config, complaint):
    with pytest.raises(BadRequest) as refusal:
        pod.apply("a", config)
    assert complaint in refusal.value.message


def test_objects_with_generated_names_each_get_their_own_fields_manager_and_time(monkeypatch):
    def created(name, label, manager, seconds):
        monkeypatch.setattr(clock, "source", lambda: seconds)
        pod, _ = decode(POD, {"metadata": {"name": name, "generateName": "web-", "labels": {label: "x"}}})
        (entry,) = orjson.loads(track(POD, None, pod, b"", FieldManager(manager, "v1")))
        return entry["fieldsV1"], entry["manager"], entry["time"]

    for name, label, manager, seconds in [
        ("a", "app", "one", 0),
        ("b", "app", "one", 0),
        ("c", "tier", "one", 0),
        ("d", "app", "two", 0),
        ("e", "app", "one", 1),
    ]:
        fields = {"f:metadata": {"f:generateName": {}, "f:labels": {".": {}, f"f:{label}": {}}}}
        assert created(name, label, manager, seconds) == (fields, manager, clock.timestamp(seconds))
