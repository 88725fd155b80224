"""A small app on the `host` image, and reading its pods through the Unix socket."""

import json

from minikube.api.meta import is_deleting, is_true

SERVE = 'mkdir /tmp/site; cd /tmp/site; echo "$HOSTNAME" > index.html; echo serving; exec python3 -m http.server 8080'


def web(name="web", replicas=3, **pod_spec):
    """A Deployment whose pods answer with their names, and its Service."""
    container = {
        "name": "server",
        "image": "host",
        "command": ["sh", "-c", SERVE],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    }
    pod = {"containers": [container], "terminationGracePeriodSeconds": 0, **pod_spec}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    deployment = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    service = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
    return json.dumps(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": deployment}
    ) + json.dumps({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": service})


def read(cluster, path):
    return json.loads(cluster.curl(path))


def pods_of(cluster, app):
    listing = read(cluster, f"/api/v1/namespaces/default/pods?labelSelector=app%3D{app}")
    return {pod["metadata"]["name"]: pod for pod in listing["items"]}


def ready_pods(cluster, app, count):
    """For `until`: the app's serving pods, once there are just that many."""
    pods = {name: pod for name, pod in pods_of(cluster, app).items() if is_true(pod, "Ready") and not is_deleting(pod)}
    assert len(pods) == count
    return pods


def answers(cluster, url, calls):
    """What a URL answered, call by call, inside the cluster's network. A failed call gives "failed"."""
    loop = f"for call in $(seq {calls}); do curl -sf --max-time 3 {url} || echo failed; done"
    return cluster.mkube("shell", "--", "sh", "-c", loop).split()


def node_is(cluster, name, ready):
    return is_true(read(cluster, f"/api/v1/nodes/{name}"), "Ready") == ready
