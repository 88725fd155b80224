"""Which fields a refusal names, where an object is wrong in more ways than one."""

from tests.support.rest import named


def causes(status):
    return {(cause["field"], cause["reason"].removeprefix("FieldValue")) for cause in status["details"]["causes"]}


def test_a_change_to_a_claim_is_checked_as_well_as_refused(rest):
    path, request = "resource.k8s.io/v1:resourceclaims", {"name": "main", "exactly": {"deviceClassName": "gpu"}}
    rest.post(path, named("gpu", spec={"devices": {"requests": [request]}}))

    refusal = rest.patch(f"{path}/gpu", {"spec": {"devices": {"requests": [{**request, "name": "A"}]}}}, code=422)

    assert causes(refusal) == {("spec", "Invalid"), ("spec.devices.requests[0].name", "Invalid")}


def test_an_unknown_completion_mode_is_a_job_s_only_error(rest):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}
    job = named("a", spec={"completionMode": "x", "backoffLimitPerIndex": 1, "template": {"spec": pod}})

    assert causes(rest.post("batch/v1:jobs", job, 422)) == {("spec.completionMode", "NotSupported")}


def test_a_schema_beside_a_status_must_be_of_an_object(rest):
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    versions = [{**version, "schema": {"openAPIV3Schema": {"type": "x"}}}]
    spec = {"group": "example.com", "scope": "Cluster", "names": {"plural": "xs", "kind": "X"}, "versions": versions}

    refusal = rest.post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", named("xs.example.com", spec=spec), 422
    )

    field = "spec.validation.openAPIV3Schema.type"
    assert causes(refusal) == {(field, "NotSupported"), (field, "Invalid")}


def test_the_first_version_s_name_is_reported_twice(rest):
    versions = [{"name": "V", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}]
    spec = {"group": "example.com", "scope": "Cluster", "names": {"plural": "xs", "kind": "X"}, "versions": versions}

    refusal = rest.post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", named("xs.example.com", spec=spec), 422
    )

    assert causes(refusal) == {("spec.version", "Invalid"), ("spec.versions[0].name", "Invalid")}


def test_an_aggregation_rule_s_selector_is_reported_as_a_whole_too(rest):
    role = named("never", aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"a": "/"}}]})

    refusal = rest.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", role, 422)

    field = "aggregationRule.clusterRoleSelectors[0]"
    assert causes(refusal) == {(field, "Invalid"), (f"{field}.matchLabels", "Invalid")}
