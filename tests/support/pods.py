"""Small pods for tests, and a way for a module's tests to start all of theirs at once."""

import json

from tests.support.waiting import until

IDLE = "trap exit TERM; sleep 3600 & wait"


def container(script=IDLE, name="main", **fields):
    return {
        "name": name,
        "image": "busybox",
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script],
        **fields,
    }


def pod(name, *containers, metadata=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"containers": list(containers or [container()]), "terminationGracePeriodSeconds": 1, **spec},
    }


def thing(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def mount(name, path=None, **fields):
    return {"name": name, "mountPath": path or f"/{name}", **fields}


def command(script):
    """For a probe or a hook."""
    return {"exec": {"command": ["sh", "-c", script]}}


def variables(lines):
    """What `env` printed."""
    return dict(line.split("=", 1) for line in lines)


def field(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def key(name, kind, source, key, **more):
    return {"name": name, "valueFrom": {f"{kind}KeyRef": {"name": source, "key": key, **more}}}


class Given:
    """`@given(manifest, ...)` on each test; the module's fixture then calls `given.start(kubectl)` once."""

    def __init__(self):
        self._manifests = []

    def __call__(self, *manifests):
        self._manifests += manifests
        return lambda test: test

    def start(self, kubectl):
        items = sorted(self._manifests, key=lambda manifest: manifest["kind"] == "Pod")
        kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        return Pods(kubectl)


class Pods:
    """Waits for what a test expects of a pod."""

    def __init__(self, kubectl):
        self.kubectl = kubectl

    def status(self, name, check=lambda status: True):
        def current():
            status = self.kubectl.get("pod", name)["status"]
            assert check(status), json.dumps(status)
            return status

        return until(current, within=90)

    def container(self, name, check=lambda status: True, *, called="main"):
        def own(status):
            lists = (status.get(f"{kind}Statuses", []) for kind in ("initContainer", "container", "ephemeralContainer"))
            return {each["name"]: each for statuses in lists for each in statuses}[called]

        return own(self.status(name, lambda status: check(own(status))))

    def phase(self, name, phase):
        return self.status(name, lambda status: status["phase"] == phase)

    def ready(self, name, truth="True"):
        return self.status(name, lambda status: conditions(status)["Ready"]["status"] == truth)

    def waiting(self, name, *reasons):
        return self.container(name, lambda status: status["state"]["waiting"]["reason"] in reasons)["state"]["waiting"]

    def ended(self, name):
        return self.container(name, lambda status: status["state"]["terminated"])["state"]["terminated"]

    def output(self, name):
        """The lines that a pod printed on its way to success."""
        status = self.status(name, lambda status: status["phase"] in ("Succeeded", "Failed"))
        log = self.kubectl("logs", name, "-c", "main")
        assert status["phase"] == "Succeeded", (status, log)
        return log.splitlines()

    def sh(self, name, script, *, called="main"):
        return self.kubectl("exec", name, "-c", called, "--", "sh", "-c", script)

    def resize(self, name, resources, *, called="main", among="containers", **options):
        patch = json.dumps({"spec": {among: [{"name": called, "resources": resources}]}})
        return self.kubectl("patch", "pod", name, "--subresource=resize", "-p", patch, **options)

    def event(self, name, reason, containing=""):
        def find():
            events = self.kubectl.get("events", f"--field-selector=involvedObject.name={name}")["items"]
            messages = [event["message"] for event in events if event["reason"] == reason]
            assert any(containing in message for message in messages), [(e["reason"], e["message"]) for e in events]
            return next(message for message in messages if containing in message)

        return until(find)


def conditions(status):
    return {condition["type"]: condition for condition in status["conditions"]}


def sized(cpu, memory):
    return {side: {"cpu": cpu, "memory": memory} for side in ("requests", "limits")}


def resized(pods, name, resources, *, called="main", **options):
    """Resize a container, and return its status once it runs with those resources."""
    pods.resize(name, resources, called=called, **options)
    pods.container(name, lambda status: status["resources"] == resources and status["started"], called=called)
    pods.status(name, lambda status: not any("Resize" in type_ for type_ in conditions(status)))
    return pods.container(name, lambda status: status["resources"] == resources and status["started"], called=called)


def job(name, script, *others, spec=None, metadata=None, **fields):
    """A pod whose container `main`, with these fields, runs once."""
    return pod(name, container(script, **fields), *others, metadata=metadata, restartPolicy="Never", **(spec or {}))
