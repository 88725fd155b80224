"""Defaults, validation and admission, in Kubernetes' own words."""

import json

import pytest

from tests.support.waiting import until

ENFORCE = "pod-security.kubernetes.io/enforce"
APPARMOR = "container.apparmor.security.beta.kubernetes.io"
SPREAD = {
    "maxSkew": 1,
    "topologyKey": "zone",
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": {"matchLabels": {"app": "a"}},
}
RECKLESS = {
    "hostNetwork": True,
    "hostPID": True,
    "securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}], "seLinuxOptions": {"user": "root"}},
    "volumes": [{"name": "root", "hostPath": {"path": "/tmp"}}],
    "container": {
        "ports": [{"containerPort": 80}],
        "readinessProbe": {"tcpSocket": {"host": "localhost", "port": 80}},
        "securityContext": {
            "privileged": True,
            "runAsUser": 0,
            "capabilities": {"add": ["NET_ADMIN", "CHOWN"]},
            "seccompProfile": {"type": "Unconfined"},
            "appArmorProfile": {"type": "Unconfined"},
        },
    },
}


def manifest(kind, name="it", api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def pod(container=(), **spec):
    containers = [{"name": "main", "image": "busybox", **dict(container)}]
    return manifest("Pod", spec={"schedulerName": "nobody", "containers": containers, **spec})


def deployment(**spec):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": pod()["spec"]}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "a"}}, "template": template, **spec}
    return manifest("Deployment", api_version="apps/v1", spec=spec)


def node_port(number):
    return manifest("Service", spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": number}]})


def webhook(path, *resources):
    hook = {
        "name": "check.example.com",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": "checker", "namespace": "default", "path": path}},
        "rules": [{"operations": ["CREATE"], "apiGroups": ["a"], "apiVersions": ["v1"], "resources": resources}],
    }
    return manifest("ValidatingWebhookConfiguration", api_version="admissionregistration.k8s.io/v1", webhooks=[hook])


def with_metadata(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def dry_run(kubectl, obj):
    return kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", input=json.dumps(obj), check=False)


def refusal(kubectl, obj):
    done = dry_run(kubectl, obj)
    assert done.returncode == 1
    return done.stderr


def test_a_pod_gets_its_defaults_an_identity_and_tolerations(kubectl):
    kubectl.apply(manifest("ServiceAccount", "robot", imagePullSecrets=[{"name": "registry"}]))
    sent = pod({"resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}}}, serviceAccountName="robot")

    made = json.loads(until(lambda: dry_run(kubectl, sent).stdout))

    spec, (main,) = made["spec"], made["spec"]["containers"]
    assert made["status"] == {"phase": "Pending", "qosClass": "Guaranteed"}
    assert (main["resources"]["requests"], main["imagePullPolicy"]) == ({"cpu": "500m", "memory": "1Gi"}, "Always")
    assert main["volumeMounts"][0]["name"] == spec["volumes"][0]["name"]
    assert (spec["imagePullSecrets"], spec["priority"]) == ([{"name": "registry"}], 0)
    assert [toleration["tolerationSeconds"] for toleration in spec["tolerations"]] == [300, 300]


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (
            pod({"volumeMounts": [{"name": "absent", "mountPath": "/a"}]}),
            'spec.containers[0].volumeMounts[0].name: Not found: "absent"',
        ),
        (
            pod({"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}}),
            'spec.containers[0].resources.requests: Invalid value: "2": must be less than or equal to cpu limit of 1',
        ),
        (pod(serviceAccountName="absent"), 'serviceaccount "absent" not found'),
        (pod(priorityClassName="absent"), 'pods "it" is forbidden: no PriorityClass with name absent was found'),
        (
            deployment(selector={"matchLabels": {"app": "b"}}),
            'spec.template.metadata.labels: Invalid value: {"app":"a"}: `selector` does not match template `labels`',
        ),
        (manifest("Service", spec={"ports": [{"port": 80}, {"port": 81}]}), "spec.ports[1].name: Required value"),
        (
            with_metadata(deployment(), finalizers=["hold"]),
            "neither a standard finalizer name nor is it fully qualified",
        ),
        (with_metadata(pod(), annotations={f"{APPARMOR}/other": "unconfined"}), '"other": container not found'),
        (
            with_metadata(
                pod(securityContext={"seccompProfile": {"type": "Unconfined"}}),
                annotations={"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"},
            ),
            "seccompProfile.type: Forbidden: seccomp type in annotation and field must match",
        ),
        (
            pod({"securityContext": {"runAsUser": 1}}, os={"name": "windows"}),
            "spec.containers[0].securityContext.runAsUser: Forbidden: cannot be set for a windows pod",
        ),
        (
            with_metadata(pod(topologySpreadConstraints=[SPREAD | {"matchLabelKeys": ["app"]}]), labels={"app": "a"}),
            '"app": exists in both matchLabelKeys and labelSelector',
        ),
        (
            with_metadata(node_port(30123), annotations={"service.beta.kubernetes.io/load-balancer-source-ranges": ""}),
            "Forbidden: may only be used when `type` is 'LoadBalancer'",
        ),
        (webhook("/check_pods", "pods"), 'service.path: Invalid value: "/check_pods": segment[0]: a lowercase RFC'),
        (webhook("/check", "pods/*", "pods/log"), "if 'pods/*' is present, must not specify pods/log"),
        (manifest("ConfigMap", "Shouting"), 'metadata.name: Invalid value: "Shouting": a lowercase RFC 1123 subdomain'),
    ],
)
def test_a_refusal_names_the_field_and_the_rule(module_kubectl, obj, words):
    assert words in refusal(module_kubectl, obj)


def test_fields_whose_feature_gates_are_off_are_dropped(module_kubectl):
    container = {"restartPolicy": "Never", "volumeMounts": [{"name": "tools", "mountPath": "/tools"}]}
    volumes = [{"name": "tools", "image": {"reference": "busybox"}}]

    made = json.loads(
        dry_run(module_kubectl, pod(container, volumes=volumes, automountServiceAccountToken=False)).stdout
    )

    assert "volumes" not in made["spec"]
    assert made["spec"]["containers"][0].keys().isdisjoint(container)


def test_a_claim_drops_a_source_in_another_namespace(module_kubectl):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec["dataSourceRef"] = {"kind": "PersistentVolumeClaim", "name": "original", "namespace": "other"}

    made = json.loads(dry_run(module_kubectl, manifest("PersistentVolumeClaim", spec=spec)).stdout)

    assert made["spec"].keys().isdisjoint(("dataSource", "dataSourceRef"))


def test_an_apparmor_annotation_becomes_the_field(module_kubectl):
    done = dry_run(module_kubectl, with_metadata(pod(), annotations={f"{APPARMOR}/main": "localhost/strict"}))

    (main,) = json.loads(done.stdout)["spec"]["containers"]
    assert main["securityContext"] == {"appArmorProfile": {"type": "Localhost", "localhostProfile": "strict"}}
    assert "deprecated since v1.30" in done.stderr


def test_only_a_dry_run_accepts_a_node_port_out_of_range(module_kubectl):
    assert dry_run(module_kubectl, node_port(8080)).returncode == 0
    assert "provided port is not in the valid range" in module_kubectl.apply(node_port(8080), check=False).stderr


def test_a_webhook_configuration_is_replaced_only_at_a_revision(kubectl):
    empty = manifest("MutatingWebhookConfiguration", kubectl.namespace, "admissionregistration.k8s.io/v1")
    path = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{kubectl.namespace}"
    kubectl.apply(empty)

    done = kubectl("replace", "--raw", path, "-f", "-", input=json.dumps(empty), check=False)

    kubectl("delete", "--raw", path)
    assert "metadata.resourceVersion: Invalid value: 0: must be specified for an update" in done.stderr


def test_immutable_fields_stay_and_others_raise_the_generation(kubectl):
    kubectl.apply(pod(), deployment())

    def patch(kind, spec):
        return kubectl("patch", kind, "it", "-p", json.dumps({"spec": spec}), check=False).stderr

    assert "pod updates may not change fields other than" in patch("pod", {"hostname": "other"})
    assert "field is immutable" in patch("deployment", {"selector": {"matchLabels": {"tier": "b"}}})
    assert patch("pod", {"containers": [{"name": "main", "image": "nginx"}]}) == ""
    assert kubectl.get("pod", "it")["metadata"]["generation"] == 2


def test_resources_and_ephemeral_containers_change_only_through_their_subresources(kubectl):
    kubectl.apply(pod({"resources": {"requests": {"cpu": "100m"}}}))

    def resize(requests, *flags):
        patch = {"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}]}}
        return kubectl("patch", "pod", "it", *flags, "-p", json.dumps(patch), check=False).stderr

    assert "pod updates may not change fields other than" in resize({"cpu": "200m"})
    assert "only cpu and memory resources are mutable" in resize({"ephemeral-storage": "1Gi"}, "--subresource=resize")
    resize({"cpu": "200m"}, "--subresource=resize")
    kubectl("debug", "it", "--image=busybox", "--container=helper", "--profile=general")

    spec = kubectl.get("pod", "it")["spec"]
    assert spec["containers"][0]["resources"] == {"requests": {"cpu": "200m"}}
    assert spec["ephemeralContainers"][0]["terminationMessagePolicy"] == "File"


def test_a_service_that_changes_type_loses_what_the_old_type_had(kubectl):
    kubectl.apply(manifest("Service", spec={"type": "NodePort", "ports": [{"port": 80}]}))

    kubectl("patch", "service", "it", "-p", '{"spec": {"type": "ExternalName", "externalName": "example.com"}}')

    spec = kubectl.get("service", "it")["spec"]
    assert spec.keys() == {"type", "externalName", "ports", "sessionAffinity"}
    assert "nodePort" not in spec["ports"][0]


def test_a_limit_range_fills_in_and_bounds(kubectl):
    limits = [{"type": "Container", "max": {"cpu": "1"}, "defaultRequest": {"cpu": "100m"}}]
    kubectl.apply(manifest("LimitRange", spec={"limits": limits}))

    made = json.loads(until(lambda: "limit-ranger" in (out := dry_run(kubectl, pod()).stdout) and out))

    assert made["spec"]["containers"][0]["resources"] == {"limits": {"cpu": "1"}, "requests": {"cpu": "100m"}}
    assert made["metadata"]["annotations"]["kubernetes.io/limit-ranger"] == (
        "LimitRanger plugin set: cpu request for container main; cpu limit for container main"
    )
    greedy = pod({"resources": {"limits": {"cpu": "2"}}})
    assert "maximum cpu usage per Container is 1, but limit is 2" in refusal(kubectl, greedy)


def test_a_quota_wants_amounts_stated_and_within_bounds(kubectl):
    kubectl.apply(manifest("ResourceQuota", spec={"hard": {"requests.memory": "1Gi"}}))
    until(lambda: bool(kubectl.get("quota", "it")["status"].get("used")))

    assert "failed quota: it: must specify requests.memory for: main" in refusal(kubectl, pod())
    assert (
        "exceeded quota: it, requested: requests.memory=2Gi, used: requests.memory=0, limited: requests.memory=1Gi"
    ) in refusal(kubectl, pod({"resources": {"requests": {"memory": "2Gi"}}}))


def test_the_baseline_standard_names_every_violation(kubectl):
    kubectl("label", "namespace", kubectl.namespace, f"{ENFORCE}=baseline")

    assert dry_run(kubectl, pod()).returncode == 0
    assert refusal(kubectl, pod(**RECKLESS)).strip().partition('violates PodSecurity "baseline:latest": ')[2] == (
        'forbidden AppArmor profile (container "main" must not set AppArmor profile type to "Unconfined"), '
        'non-default capabilities (container "main" must not include "NET_ADMIN" in securityContext.capabilities.add), '
        "host namespaces (hostNetwork=true, hostPID=true), "
        'hostPath volumes (volume "root"), '
        'hostPort (container "main" uses hostPort 80), '
        'probe or lifecycle host (container "main" uses probe or lifecycle host "localhost"), '
        'privileged (container "main" must not set securityContext.privileged=true), '
        "seLinuxOptions (pod set forbidden securityContext.seLinuxOptions: user may not be set), "
        'seccompProfile (container "main" must not set securityContext.seccompProfile.type to "Unconfined"), '
        "forbidden sysctls (kernel.msgmax)"
    )


def test_the_restricted_standard_refuses_pods_and_warns_of_templates_and_of_what_exists(kubectl):
    kubectl.apply(pod())
    labelled = kubectl("label", "namespace", kubectl.namespace, f"{ENFORCE}=restricted", check=False)
    careful = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    kubectl("delete", "pod", "it")

    template = dry_run(kubectl, deployment())

    assert "it: allowPrivilegeEscalation != false, unrestricted capabilities, runAsNonRoot != true" in labelled.stderr
    assert (template.returncode, template.stderr.strip()) == (
        0,
        'Warning: would violate PodSecurity "restricted:latest": allowPrivilegeEscalation != false '
        '(container "main" must set securityContext.allowPrivilegeEscalation=false), '
        'unrestricted capabilities (container "main" must set securityContext.capabilities.drop=["ALL"]), '
        'runAsNonRoot != true (pod or container "main" must set securityContext.runAsNonRoot=true), '
        'seccompProfile (pod or container "main" must set securityContext.seccompProfile.type to '
        '"RuntimeDefault" or "Localhost")',
    )
    assert 'restricted volume types (volume "root" uses restricted volume type "hostPath")' in refusal(
        kubectl, pod(**RECKLESS)
    )
    assert dry_run(kubectl, pod({"securityContext": careful})).returncode == 0


@pytest.mark.parametrize(
    ("context", "since"),
    [
        ({"sysctls": [{"name": "net.ipv4.ip_local_reserved_ports", "value": "1"}]}, 27),
        ({"sysctls": [{"name": "net.ipv4.tcp_keepalive_time", "value": "1"}]}, 29),
        ({"seLinuxOptions": {"type": "container_engine_t"}}, 31),
        ({"sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1 2 3"}]}, 32),
    ],
)
def test_a_pinned_standard_allows_only_what_its_version_did(kubectl, context, since):
    for minor, code in ((since - 1, 1), (since, 0)):
        labels = f"{ENFORCE}=baseline", f"{ENFORCE}-version=v1.{minor}"
        kubectl("label", "--overwrite", "namespace", kubectl.namespace, *labels)
        until(lambda code=code: dry_run(kubectl, pod(securityContext=context)).returncode == code)


def test_an_account_that_enforces_mountable_secrets_limits_its_pods(kubectl):
    def uses(secret):
        variable = {"name": "V", "valueFrom": {"secretKeyRef": {"name": secret, "key": "k"}}}
        return {"envVar V": {"env": [variable]}, "envFrom": {"envFrom": [{"secretRef": {"name": secret}}]}}

    def its_pod(container=(), **spec):
        return pod(container, serviceAccountName="careful", **spec)

    account = manifest("ServiceAccount", "careful", secrets=[{"name": "listed"}])
    kubectl.apply(with_metadata(account, annotations={"kubernetes.io/enforce-mountable-secrets": "true"}))
    allowed = its_pod(uses("listed")["envFrom"], volumes=[{"name": "v", "secret": {"secretName": "listed"}}])
    until(lambda: dry_run(kubectl, allowed).stdout)
    kubectl.apply(allowed)
    why = "is not allowed because service account careful does not reference that"
    other = f'secret.secretName="other" {why} secret'

    mounting = its_pod(volumes=[{"name": "v", "secret": {"secretName": "other"}}])
    assert f"is forbidden: volume with {other}" in refusal(kubectl, mounting)
    pulling = its_pod(imagePullSecrets=[{"name": "listed"}])
    assert f'imagePullSecrets[0].name="listed" {why} imagePullSecret' in refusal(kubectl, pulling)
    for how, fields in uses("other").items():
        extra, rest = [{"name": "extra", "image": "busybox", **fields}], f"with {how} referencing {other}"
        assert f": container main {rest}" in refusal(kubectl, its_pod(fields))
        assert f": init container extra {rest}" in refusal(kubectl, its_pod(initContainers=extra))
        patch = json.dumps({"spec": {"ephemeralContainers": extra}})
        debugged = kubectl("patch", "pod", "it", "--subresource=ephemeralcontainers", "-p", patch, check=False)
        assert f": ephemeral container extra {rest}" in debugged.stderr
