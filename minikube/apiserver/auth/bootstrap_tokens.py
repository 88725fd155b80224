"""The short-lived tokens with which a machine joins: `ID.SECRET`, kept in kube-system as kubeadm keeps them."""

import base64
import hmac
import re
import secrets
import string
from typing import Any

from minikube.api import clock
from minikube.api.meta import is_deleting
from minikube.api.resource import Key
from minikube.api.resources import SECRETS
from minikube.api.well_known import BOOTSTRAPPERS
from minikube.apiserver.auth.identity import User
from minikube.store.protocol import Store

SHAPE = re.compile(r"([a-z0-9]{6})\.([a-z0-9]{16})")
TYPE = "bootstrap.kubernetes.io/token"


def new_bootstrap_token(lifetime: float) -> tuple[str, dict[str, Any]]:
    """A token, and the Secret whose creation makes it valid for `lifetime` seconds."""
    public, secret = (
        "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16)
    )
    return f"{public}.{secret}", {
        "metadata": _key(public)._asdict(),
        "type": TYPE,
        "stringData": {
            "token-id": public,
            "token-secret": secret,
            "expiration": clock.timestamp(clock.now() + lifetime),
            "usage-bootstrap-authentication": "true",
        },
    }


def bootstrap_user(store: Store, token: str) -> User | None:
    shape = SHAPE.fullmatch(token)
    record = store.get(SECRETS.name, _key(shape[1])) if shape else None
    if not shape or not record or record.object.get("type") != TYPE or is_deleting(record.object):
        return None
    data = {name: base64.b64decode(value).decode("latin-1") for name, value in record.object.get("data", {}).items()}
    groups = sorted({BOOTSTRAPPERS, *filter(None, data.get("auth-extra-groups", "").split(","))})
    is_valid = (
        hmac.compare_digest(f"{data.get('token-id')}.{data.get('token-secret')}".encode(), token.encode())
        and data.get("usage-bootstrap-authentication") == "true"
        and all(group == BOOTSTRAPPERS or group.startswith(BOOTSTRAPPERS + ":") for group in groups)
        and not _has_passed(data.get("expiration"))
    )
    return User(f"system:bootstrap:{shape[1]}", tuple(groups)) if is_valid else None


def _key(public: str) -> Key:
    return Key("kube-system", f"bootstrap-token-{public}")


def _has_passed(expiration: str | None) -> bool:
    try:
        return bool(expiration and clock.parse(expiration) <= clock.now())
    except (ValueError, OverflowError):
        return True
