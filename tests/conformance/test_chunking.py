"""Long lists, a page at a time."""

import pytest

from tests.support.conformance import conformance, slow
from tests.support.rest import named, names
from tests.support.waiting import until
from tests.support.workloads import template

NAMES = [f"template-{number:03}" for number in range(400)]


@pytest.fixture(scope="module", autouse=True)
def _templates(rest):
    for name in NAMES:
        rest.post("podtemplates", named(name, template=template()))


def read_on(rest, token, *, start, limit):
    """Checks each page from there to the end, and returns their one revision."""
    revisions = set()
    for first in range(start, len(NAMES), limit):
        page = rest.get("podtemplates", limit=limit, **{"continue": token})
        token, left = page["metadata"].get("continue"), len(NAMES[first + limit :])
        assert names(page) == NAMES[first : first + limit]
        assert (page["metadata"].get("remainingItemCount"), bool(token)) == (left or None, left > 0)
        revisions.add(page["metadata"]["resourceVersion"])
    assert len(revisions) == 1
    return revisions.pop()


@conformance("API Chunking, server should return chunks of results for list calls")
def test_pages_count_what_is_left_and_add_up_to_the_whole_list(rest):
    read_on(rest, "", start=0, limit=17)

    assert names(rest.get("podtemplates")) == names(rest.get("podtemplates", limit=len(NAMES) + 1)) == NAMES


@slow
@pytest.mark.timeout(900)
@conformance(
    "API Chunking, server should support continue listing from the last key "
    "even if the original version has been compacted away"
)
def test_a_token_expires_in_minutes_and_its_refusal_carries_a_new_one(rest):
    first = rest.get("podtemplates", limit=40)["metadata"]

    refusal = until(lambda: rest.get("podtemplates", 410, limit=40, **{"continue": first["continue"]}), within=700)

    assert refusal["reason"] == "Expired"
    assert read_on(rest, refusal["metadata"]["continue"], start=40, limit=40) != first["resourceVersion"]
