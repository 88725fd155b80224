"""The users and password hashes in the Secret of an Ingress with basic authentication."""

import base64
import re

from minikube.api.resource import Object

# What nginx reads. Costs are limited, since a hash that is being computed cannot be cancelled.
HASH = re.compile(
    rb"""
      \$2[aby]\$(0[4-9]|1[0-7])\$[./A-Za-z0-9]{53}
    | \$(apr1|1)\$[./A-Za-z0-9]{0,8}\$[./A-Za-z0-9]{22}
    | \$[56]\$(rounds=([1-9][0-9]{3,5}|1000000)\$)?[./A-Za-z0-9]{0,16}\$([./A-Za-z0-9]{43}){1,2}
    | \{S?SHA\}[+/A-Za-z0-9]{27,}=*
    | \{PLAIN\}.*
    | [./A-Za-z0-9]{13}
    """,
    re.VERBOSE,
)


def password_hashes(secret: Object | None, *, is_map: bool) -> dict[bytes, bytes]:
    """By user. Raises ValueError, with words that follow the Secret's name."""
    if secret is None:
        raise ValueError("does not exist")
    data = secret.get("data", {})
    if is_map:
        lines = [b"%b:%b" % (user.encode(), base64.b64decode(value).strip()) for user, value in data.items()]
    elif "auth" in data:
        lines = base64.b64decode(data["auth"]).removeprefix(b"\xef\xbb\xbf").splitlines()
    else:
        raise ValueError('has no key "auth"')
    entries = [line.strip().split(b":") for line in lines if b":" in line and not line.startswith(b"#")]
    if not entries:
        raise ValueError("holds no line of the form USER:HASH")
    return {entry[0]: entry[1] for entry in reversed(entries)}  # The first line of a user counts.


def secret_problem(secret: Object | None, *, is_map: bool) -> str:
    """Words that follow the Secret's name, or none."""
    try:
        hashes = password_hashes(secret, is_map=is_map)
    except ValueError as error:
        return str(error)
    if unusable := sum(not HASH.fullmatch(each) for each in hashes.values()):
        return f"has no supported hash for {unusable} of its {len(hashes)} users, who cannot log in"
    return ""
