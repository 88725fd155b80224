"""An operator that keeps a Deployment and a Service for each Website. Nothing in it is particular to mkube.

export KUBECONFIG=$(mkube kubeconfig)
mkube apply -f examples/operator/crd.yaml -f examples/operator/website.yaml
kopf run --standalone --all-namespaces examples/operator/websites.py
"""

from contextlib import suppress

import kopf
from kubernetes import client

GROUP, VERSION, PLURAL = "example.com", "v1", "websites"
LABEL = f"{GROUP}/website"
SERVE = 'cd /tmp; echo "$TEXT" > index.html; trap exit TERM; python3 -m http.server 8080 & wait'
APPLY = {"field_manager": "websites", "force": True, "_content_type": "application/apply-patch+yaml"}


@kopf.on.startup()
def configure(settings, **_):
    # kopf also notes its progress in the status unless told otherwise, and the schema would prune that.
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()


@kopf.on.create(GROUP, VERSION, PLURAL)
@kopf.on.update(GROUP, VERSION, PLURAL)
@kopf.on.resume(GROUP, VERSION, PLURAL)
def reconcile(name, namespace, spec, patch, **_):
    deployment, service = deployment_for(name, spec), service_for(name)
    kopf.adopt([deployment, service])  # Owned objects go when the Website goes.
    client.AppsV1Api().patch_namespaced_deployment(name, namespace, deployment, **APPLY)
    client.CoreV1Api().patch_namespaced_service(name, namespace, service, **APPLY)
    patch.status["url"] = f"http://{name}.{namespace}"


@kopf.on.event("apps", "v1", "deployments", labels={LABEL: kopf.PRESENT})
def report_readiness(name, namespace, status, **_):
    change = {"status": {"readyReplicas": status.get("readyReplicas", 0)}}
    with suppress(client.exceptions.NotFoundException):
        client.CustomObjectsApi().patch_namespaced_custom_object_status(GROUP, VERSION, namespace, PLURAL, name, change)


def deployment_for(name, spec):
    container = {
        "name": "server",
        "image": "host",
        "command": ["sh", "-c", SERVE],
        "env": [{"name": "TEXT", "value": spec["text"]}],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": {LABEL: name}},
        "spec": {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": {LABEL: name}},
            "template": {"metadata": {"labels": {LABEL: name}}, "spec": {"containers": [container]}},
        },
    }


def service_for(name):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {LABEL: name}, "ports": [{"port": 80, "targetPort": 8080}]},
    }
