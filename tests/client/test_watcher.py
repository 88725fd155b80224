from types import SimpleNamespace

import pytest

from minikube.api.errors import Expired, Unreachable
from minikube.api.resources import PODS
from minikube.cli.kube.targets import ObjectRef
from minikube.cli.kube.watching import changes
from minikube.client.watcher import WatchState


def at(revision):
    return {"metadata": {"resourceVersion": revision}}


def test_a_reported_failure_means_a_new_list_and_a_longer_delay_until_a_watch_succeeds():
    watcher = WatchState((errors := []).append)
    shortest = watcher.delay
    watcher.listed("1")

    with watcher.attempt():
        raise Unreachable("down")
    assert (watcher.revision, len(errors)) == (None, 1)
    assert watcher.delay > shortest

    with watcher.attempt():
        watcher.listed("2")
    assert (watcher.revision, watcher.delay) == ("2", shortest)


def test_the_command_resumes_a_watch_that_ends_and_lists_again_only_when_it_has_expired():
    lists = iter([at("1"), at("7")])

    def watch(_path, query):
        if query["resourceVersion"] != "1":
            raise {"3": Expired("too old"), "7": Unreachable("down")}[query["resourceVersion"]]
        return [("ADDED", at("2")), ("BOOKMARK", at("3"))]

    session = SimpleNamespace(rest=SimpleNamespace(call=lambda *_, **__: next(lists), watch=watch))
    followed = changes(session, ObjectRef(PODS, "default"))

    assert [next(followed)[0] for _ in range(3)] == ["LISTED", "ADDED", "LISTED"]
    with pytest.raises(Unreachable):
        next(followed)
