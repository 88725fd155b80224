"""Whom a client certificate names."""

from collections.abc import Mapping
from typing import Any


def user_and_groups(certificate: Mapping[str, Any] | None) -> tuple[str, list[str]]:
    """From what `ssl` gives for a verified peer: the common name is the user, the organisations are groups."""
    subject = [pair for part in (certificate or {}).get("subject", ()) for pair in part]
    groups = [value for attribute, value in subject if attribute == "organizationName"]
    return dict(subject).get("commonName", ""), groups
