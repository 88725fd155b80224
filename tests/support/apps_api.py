"""Workloads on a real cluster, driven over plain HTTP in a namespace that is the test's alone."""

from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from minikube.api.meta import is_deleting
from minikube.api.pods import is_ready
from tests.support.pods import IDLE, container
from tests.support.rest import Rest
from tests.support.waiting import until
from tests.support.workloads import resource_of, template, workload

SERVE_NAME = f"mkdir /site; hostname > /site/index.html; httpd -p 8080 -h /site; {IDLE}"


def idle(version="1", app="web", script=IDLE, main=None, **spec):
    """A pod template that stops when asked. `main` has more fields for its container."""
    fields = {"env": [{"name": "VERSION", "value": version}], **(main or {})}
    return template(app, containers=[container(script, **fields)], **spec)


def broken(version):
    """One that never starts."""
    return idle(version, main={"image": "absent", "imagePullPolicy": "Never"})


def replicated(kind, name="web", **spec):
    """A workload of any kind in `apps`, or a ReplicationController."""
    manifest = workload(kind, name, **{"template": idle(app=name)} | spec)
    if kind == "ReplicationController":
        return manifest | {"apiVersion": "v1", "spec": manifest["spec"] | {"selector": {"app": name}}}
    return manifest


def path_of(obj, *subresource):
    prefix = "" if obj["apiVersion"] == "v1" else f"{obj['apiVersion']}:"
    return "/".join((prefix + resource_of(obj).plural, obj["metadata"]["name"], *subresource))


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods.values()}


@dataclass(frozen=True)
class Apps:
    rest: Rest

    def create(self, obj):
        return self.rest.post(path_of(obj).rpartition("/")[0], obj)

    def read(self, obj):
        return self.rest.get(path_of(obj))

    def change(self, obj, **spec):
        return self.rest.patch(path_of(obj), {"spec": spec})

    def all(self, path, **params):
        return {each["metadata"]["name"]: each for each in self.rest.get(path, **params)["items"]}

    def pods(self, **params):
        return self.all("pods", **params)

    def pod(self, name):
        return self.rest.get(f"pods/{name}")

    def ready(self, count, check=lambda pod: True, **params):
        """The pods by name, once there are just that many, all ready and passing the check."""

        def settled():
            pods = self.pods(**params)
            good = {name: is_ready(pod) and not is_deleting(pod) and check(pod) for name, pod in pods.items()}
            assert list(good.values()) == [True] * count, good
            return [pods]

        return until(settled, within=90)[0]

    def reports(self, obj, **expected):
        """Its status, once that is of the present spec and has these values. One that is left out counts as 0."""

        def current():
            found = self.read(obj)
            status = found["status"]
            assert status["observedGeneration"] == found["metadata"]["generation"]
            assert {name: status.get(name, 0) for name in expected} == expected
            return status

        return until(current, within=90)

    def events(self, name, reason):
        """The messages, once there is one."""
        wanted = f"involvedObject.name={name},reason={reason}"
        return until(lambda: [each["message"] for each in self.all("events", fieldSelector=wanted).values()])

    @contextmanager
    def history(self, path="pods"):
        """Gives `up_to(last)`: each state of the collection, by name, up to the first for which `last` is true."""
        listing = self.rest.get(path)
        state = {each["metadata"]["name"]: each for each in listing["items"]}
        with self.rest.watch(path, resourceVersion=listing["metadata"]["resourceVersion"]) as events:

            def up_to(last):
                states = [dict(state)]
                while not last(states[-1]):
                    event = next(events)
                    state[name := event["object"]["metadata"]["name"]] = event["object"]
                    if event["type"] == "DELETED":
                        del state[name]
                    states.append(dict(state))
                return states

            yield up_to


@pytest.fixture
def apps(rest, kubectl):
    return Apps(Rest(rest.http, kubectl.namespace))


def cluster_to_disturb(request):
    """For a module's own `admin`, where tests change nodes: three new ones, unless --kubeconfig names a cluster."""
    if request.config.getoption("--kubeconfig"):
        return request.getfixturevalue("admin")
    cluster = request.getfixturevalue("new_module_cluster")("--nodes", "3")
    cluster.load_images("busybox")
    return cluster.kubectl


def node_names(rest):
    return [node["metadata"]["name"] for node in rest.get("/api/v1/nodes")["items"]]


@contextmanager
def node_labelled(rest, name, **labels):
    rest.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})
    try:
        yield
    finally:
        rest.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": dict.fromkeys(labels)}})
