"""The operations that every kind supports, each a step that checks its own outcome.

with operations(rest, "batch/v1", "cronjobs") as cron_jobs:     # "v1" for the core group.
    cron_jobs.exercise(first, second, third, status={"lastScheduleTime": "2020-01-01T00:00:00Z"})

Or step by step: `create`, `get`, `list`, `watch`, `patch`, `update`, `exercise_status`, `delete`, `delete_collection`.
What is created gets a label of its own, by which it is listed, watched and at last removed.
"""

import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from tests.support.rest import Rest
from tests.support.waiting import until

VERBS = {"create", "get", "list", "watch", "update", "patch", "delete", "deletecollection"}


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def merged(base, changes):
    """As a merge patch: None removes a key, and a list replaces a list."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {key: merged(base.get(key), changes[key]) if key in changes else base[key] for key in _kept(base, changes)}


def _kept(base, changes):
    return [key for key in base | changes if changes.get(key, True) is not None]


def holds(actual, expected):
    """Whether it has all that is expected. It may have more keys, and more items in a list."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(holds(actual.get(key), value) for key, value in expected.items())
    if isinstance(expected, list):
        return all(any(holds(item, wanted) for item in actual or ()) for wanted in expected)
    return actual == expected


def labelled(**labels):
    return {"metadata": {"labels": labels}}


def condition(type_):
    since = "2020-01-02T03:04:05Z"
    return {"type": type_, "status": "True", "reason": "Test", "message": "Hi", "lastTransitionTime": since}


PATCHED, UPDATED = ({"conditions": [condition(type_)]} for type_ in ("Patched", "Updated"))  # Two statuses.


@dataclass
class Operations:
    rest: Rest
    api_version: str
    resource: str
    label: str = field(default_factory=lambda: unique("set"))

    @property
    def root(self):
        return "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"

    @property
    def selector(self):
        return f"operations={self.label}"

    @cached_property
    def served(self):
        return {each["name"]: each for each in self.rest.get(self.root)["resources"]}

    @property
    def namespaced(self):
        return self.served[self.resource]["namespaced"]

    def path(self, *parts):
        """Of the collection, or given a name and perhaps a subresource, of that."""
        scope = ("namespaces", self.rest.namespace) if self.namespaced else ()
        return "/".join((self.root, *scope, self.resource, *parts))

    def discover(self, *subresources):
        group, _, version = self.api_version.rpartition("/")
        if group:
            entry = {"groupVersion": self.api_version, "version": version}
            assert holds(self.rest.get("/apis"), {"groups": [{"name": group, "versions": [entry]}]})
            assert entry in self.rest.get(f"/apis/{group}")["versions"]
        else:
            assert version in self.rest.get("/api")["versions"]
        assert set(self.served[self.resource]["verbs"]) == VERBS
        for subresource in subresources:
            assert set(self.served[f"{self.resource}/{subresource}"]["verbs"]) == {"get", "patch", "update"}

    def create(self, body):
        """`apiVersion` and `kind` may be left out, and so may the name."""
        kind = {"apiVersion": self.api_version, "kind": self.served[self.resource]["kind"]}
        body = merged(kind | {"metadata": {"name": unique("a")}}, merged(body, labelled(operations=self.label)))
        created = self.rest.post(self.path(), body)
        assert holds(created, kind | {"metadata": body["metadata"]})
        return created

    def get(self, name, *subresource):
        found = self.rest.get(self.path(name, *subresource))
        assert found["metadata"]["name"] == name
        return found

    def list(self, *, everywhere=False, **params):
        """The objects by name; `everywhere` is in all namespaces."""
        path = f"{self.root}/{self.resource}" if everywhere else self.path()
        listing = self.rest.get(path, **{"labelSelector": self.selector} | params)
        return {item["metadata"]["name"]: item for item in listing["items"]}

    @contextmanager
    def watch(self):
        """Gives `expect(type, name, fields=None)`, which reads on to such an event and returns its object."""
        since = self.rest.get(self.path(), labelSelector=self.selector)["metadata"]["resourceVersion"]
        with self.rest.watch(self.path(), labelSelector=self.selector, resourceVersion=since) as events:

            def expect(change, name, fields=None):
                wanted = {"type": change, "object": merged({"metadata": {"name": name}}, fields or {})}
                return next(event["object"] for event in events if holds(event, wanted))

            yield expect

    def patch(self, name, changes, *subresource, how="merge"):
        patched = self.rest.patch(self.path(name, *subresource), changes, how)
        assert holds(patched, changes), patched
        return patched

    def update(self, name, changes, *subresource):
        """Reads, merges the changes in and writes back; again, if a controller wrote in between."""
        path = self.path(name, *subresource)

        def attempt():
            reply = self.rest.send("PUT", path, merged(self.rest.get(path), changes))
            assert reply.status_code != 409, reply.text
            return reply

        reply = until(attempt)
        assert reply.status_code == 200, reply.text
        assert holds(reply.json(), changes), reply.text
        return reply.json()

    def exercise_status(self, name, status, updated=None):
        """Patches `status` in, and then writes `updated` by an update. Only replies are checked: controllers go on."""
        annotated = {"metadata": {"annotations": {"patched-status": "true"}}}
        patched = self.rest.patch(self.path(name, "status"), annotated | {"status": status})
        assert holds(patched["status"], status), patched
        self.update(name, {"status": updated or status}, "status")
        found = self.get(name, "status")
        assert holds(found, {key: patched[key] for key in ("apiVersion", "kind")})
        assert found["metadata"]["uid"] == patched["metadata"]["uid"]
        return patched

    def delete(self, name, **options):
        """And waits until it is gone. The options are DeleteOptions' fields."""
        self.rest.delete(self.path(name), options or None)
        until(lambda: self.rest.get(self.path(name), code=404))

    def delete_collection(self, **options):
        self.rest.delete(self.path(), options or None, labelSelector=self.selector)
        until(lambda: self.list() == {})

    def exercise(self, *bodies, patch=None, update=None, status=None, updated_status=None, how="merge"):
        """Every step, on two objects or more. `patch` and `update` are changes to the first, besides new labels."""
        self.discover(*(["status"] if status else []))
        with self.watch() as expect:
            uids = {each["metadata"]["name"]: each["metadata"]["uid"] for each in map(self.create, bodies)}
            first, *others = uids
            expect("ADDED", first)
            assert self.get(first)["metadata"]["uid"] == uids[first]
            assert self.list().keys() == self.list(everywhere=True).keys() == uids.keys()

            patch, update = merged(patch or {}, labelled(patched="yes")), merged(update or {}, labelled(updated="yes"))
            self.patch(first, patch, how=how)
            expect("MODIFIED", first, patch)
            assert holds(self.get(first), patch)
            assert list(self.list(everywhere=True, labelSelector=f"{self.selector},patched=yes")) == [first]
            self.update(first, update)
            expect("MODIFIED", first, update)
            assert holds(self.get(first), update)
            if status:
                self.exercise_status(first, status, updated_status)
                expect("MODIFIED", first, {"status": updated_status or status})

            self.delete(first)
            expect("DELETED", first)
            assert self.list().keys() == set(others)
            self.delete_collection()
            expect("DELETED", others[0])


@contextmanager
def operations(rest, api_version, resource):
    steps = Operations(rest, api_version, resource)
    try:
        yield steps
    finally:
        for name in steps.list():  # One by one, since Namespaces have no deletecollection.
            rest.send("DELETE", steps.path(name))
