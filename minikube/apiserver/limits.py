"""How much one caller may ask for. docs/rest.md lists these for users."""

from typing import Any

from minikube.api.errors import TooLarge

OBJECT_BYTES = 3 << 20
# Checking an object holds up other requests. The largest published definitions have a fraction of this.
OBJECT_VALUES = 200_000
APPLY_BYTES = 32 << 20
APPLY_DOCUMENTS = 5000
# Watches, logs and other streams do not count.
REQUESTS_IN_FLIGHT = 600
# Until the response begins. /apply and deleting a collection write many objects, and get longer.
REQUEST_SECONDS, BULK_REQUEST_SECONDS = 60, 600
PROXIED_BODY_BYTES = 32 << 20
REWRITTEN_PAGE_BYTES = 4 << 20


def check_values(document: Any, size: int) -> None:
    """`size` is that of its text, in which each value takes at least two bytes."""
    level, count = [document] if size > 2 * OBJECT_VALUES else [], 0
    while level:
        groups = [each.values() if type(each) is dict else each for each in level if type(each) in (dict, list)]
        if (count := count + sum(map(len, groups))) > OBJECT_VALUES:
            raise TooLarge(f"Request entity too large: limit is {OBJECT_VALUES} fields and list items")
        level = [each for group in groups for each in group]
