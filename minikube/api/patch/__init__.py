"""The ways to change part of an object, and the record of who owns which part.

Nothing here changes its arguments. A result shares what did not change with them.
"""

from minikube.api.patch.apply import server_side_apply
from minikube.api.patch.last_applied import three_way_patch, with_last_applied
from minikube.api.patch.managers import FieldManager, only_times_differ, starting_fields, track
from minikube.api.patch.standard import json_patch, merge_patch
from minikube.api.patch.strategic import strategic_patch

__all__ = [
    "FieldManager",
    "json_patch",
    "merge_patch",
    "only_times_differ",
    "server_side_apply",
    "starting_fields",
    "strategic_patch",
    "three_way_patch",
    "track",
    "with_last_applied",
]
