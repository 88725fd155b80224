"""Watches: what they select, where they start, and their order."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from tests.support.conformance import conformance
from tests.support.operations import labelled
from tests.support.rest import named


def revision(obj):
    return obj["metadata"]["resourceVersion"]


def changes(events, count):
    return [(event["type"], event["object"]) for event in islice(events, count)]


def modify(rest, name, number):
    return rest.patch(f"configmaps/{name}", {"data": {"number": str(number)}})


def assert_is_deletion(event, last):
    assert (event["type"], event["object"]["metadata"]["uid"]) == ("DELETED", last["metadata"]["uid"])
    assert event["object"].get("data") == last.get("data")
    assert int(revision(event["object"])) > int(revision(last))


@conformance("watch-configmaps-with-multiple-watchers")
def test_each_watch_gets_what_its_selector_matches_and_nothing_else(rest):
    since = revision(rest.get("configmaps"))
    with (
        rest.watch("configmaps", labelSelector="side=a", resourceVersion=since) as of_a,
        rest.watch("configmaps", labelSelector="side=b", resourceVersion=since) as of_b,
        rest.watch("configmaps", labelSelector="side in (a,b)", resourceVersion=since) as of_both,
    ):
        for side, own in (("a", of_a), ("b", of_b), ("a", of_a)):
            made, changed = rest.post("configmaps", named(side, {"side": side})), modify(rest, side, 1)
            rest.delete(f"configmaps/{side}")

            for events in (own, of_both):
                assert changes(events, 2) == [("ADDED", made), ("MODIFIED", changed)]
                assert_is_deletion(next(events), changed)


@conformance("watch-configmaps-from-resource-version")
def test_a_watch_from_the_past_replays_only_what_came_after(rest):
    rest.post("configmaps", named("past", {"past": "yes"}))
    first, second = modify(rest, "past", 1), modify(rest, "past", 2)
    rest.delete("configmaps/past")

    with rest.watch("configmaps", labelSelector="past", resourceVersion=revision(first)) as events:
        assert changes(events, 1) == [("MODIFIED", second)]
        assert_is_deletion(next(events), second)


@conformance("watch-configmaps-closed-and-restarted")
def test_a_new_watch_goes_on_where_the_last_one_stopped(rest):
    with rest.watch("configmaps", labelSelector="resumed") as events:
        made = rest.post("configmaps", named("resumed", {"resumed": "yes"}))
        assert changes(events, 1) == [("ADDED", made)]
        modify(rest, "resumed", 1)
        last = next(events)["object"]
    missed = modify(rest, "resumed", 2)

    with rest.watch("configmaps", labelSelector="resumed", resourceVersion=revision(last)) as events:
        rest.delete("configmaps/resumed")
        assert changes(events, 1) == [("MODIFIED", missed)]
        assert_is_deletion(next(events), missed)


@conformance("watch-configmaps-label-changed")
def test_an_object_outside_the_selector_seems_deleted_until_it_returns(rest):
    made = rest.post("configmaps", named("roaming", {"inside": "yes"}))
    with rest.watch("configmaps", labelSelector="inside=yes", resourceVersion=revision(made)) as events:
        rest.patch("configmaps/roaming", labelled(inside="no"))
        modify(rest, "roaming", 1)
        back, changed = rest.patch("configmaps/roaming", labelled(inside="yes")), modify(rest, "roaming", 2)
        rest.delete("configmaps/roaming")

        assert_is_deletion(next(events), made)
        assert changes(events, 2) == [("ADDED", back), ("MODIFIED", changed)]
        assert_is_deletion(next(events), changed)


@conformance("watch-consistency")
def test_watches_opened_at_each_event_all_see_one_order(rest):
    def write(name):
        rest.post("configmaps", named(name, {"busy": "yes"}))
        modify(rest, name, 1)
        rest.delete(f"configmaps/{name}")

    def follow(since, count):
        with rest.watch("configmaps", labelSelector="busy", resourceVersion=since) as events:
            return [revision(event["object"]) for event in islice(events, count)]

    total, start = 30, revision(rest.get("configmaps"))
    with (
        rest.watch("configmaps", labelSelector="busy", resourceVersion=start) as events,
        ThreadPoolExecutor(2) as writers,
        ThreadPoolExecutor(total) as watchers,
    ):
        writes = writers.map(write, [f"busy-{number}" for number in range(total // 3)])
        order, later = [], []
        for event in islice(events, total):
            order.append(revision(event["object"]))
            later.append(watchers.submit(follow, order[-1], total - len(order)))
        list(writes)

    assert [each.result() for each in later] == [order[index + 1 :] for index in range(total)]
