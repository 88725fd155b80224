"""ConfigMap, Secret and ServiceAccount."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import TYPE_CHECKING

import orjson

from minikube.api import names, resources
from minikube.api.kinds.columns import AGE, NAME, Column, at, length
from minikube.api.kinds.rules import Rules, by_path
from minikube.api.validation.field import Field
from minikube.api.well_known import ACCOUNT_NAME, ENFORCE_MOUNTABLE_SECRETS, TOKEN_TYPE

if TYPE_CHECKING:
    from minikube.api.types.core import Secret, ServiceAccount

MAX_BYTES = 1024 * 1024
DOCKER_KEYS = {"kubernetes.io/dockercfg": ".dockercfg", "kubernetes.io/dockerconfigjson": ".dockerconfigjson"}


def _check_keys(data: Field) -> None:
    for key, entry in data.entries():
        entry.holding(key).follows(names.config_key)


def _decoded_size(data: dict[str, str]) -> int:
    return sum(len(value.rstrip("=")) * 3 // 4 for value in data.values())


def _check_immutable(obj: Field, old: Field) -> None:
    if old.get("immutable"):
        for name in ("immutable", "data", "binaryData"):
            if obj.get(name) != old.get(name):
                obj[name].forbidden("field is immutable when `immutable` is set")


def check_config_map(config_map: Field) -> None:
    text, binary = config_map.get("data", {}), config_map.get("binaryData", {})
    _check_keys(config_map["data"])
    _check_keys(config_map["binaryData"])
    for key in text.keys() & binary.keys():
        config_map["data"].key(key).holding(key).invalid("duplicate of key present in binaryData")
    if sum(len(value.encode()) for value in text.values()) + _decoded_size(binary) > MAX_BYTES:
        config_map.key("").too_long(MAX_BYTES)


def default_secret(secret: Secret) -> None:
    secret.setdefault("type", "Opaque")
    for key, value in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = b64encode(value.encode()).decode()


def check_secret(secret: Field) -> None:
    data, type_ = secret["data"], secret.get("type")
    _check_keys(data)
    if _decoded_size(data.value or {}) > MAX_BYTES:
        data.too_long(MAX_BYTES)
    if type_ == TOKEN_TYPE:
        secret["metadata"]["annotations"].key(ACCOUNT_NAME).required()
    elif type_ in DOCKER_KEYS:
        _check_docker_config(data.key(DOCKER_KEYS[type_]))
    elif type_ == "kubernetes.io/basic-auth" and not data.present("username", "password"):
        data.key("username").missing()
        data.key("password").missing()
    elif type_ == "kubernetes.io/ssh-auth":
        data.key("ssh-privatekey").required()
    elif type_ == "kubernetes.io/tls":
        for key in ("tls.crt", "tls.key"):
            if key not in data:
                data.key(key).missing()


def _check_docker_config(config: Field) -> None:
    if not config:
        config.missing()
        return
    redacted = config.holding("<secret contents redacted>")
    try:
        if not isinstance(orjson.loads(b64decode(config.value)), dict | None):
            redacted.invalid("must be a JSON object")
    except ValueError:
        redacted.invalid("must be valid JSON")


def check_secret_update(secret: Field, old: Field) -> None:
    secret.unchanged(old, "type")
    _check_immutable(secret, old)


def _secret_warnings(secret: Field) -> Iterator[str]:
    if secret.get("type") == "kubernetes.io/tls":
        for key, part in (("tls.crt", "certificate"), ("tls.key", "key")):
            if b"-----BEGIN " not in b64decode(secret["data"].get(key)):
                yield f"tls: failed to find any PEM data in {part} input"
                return


def _keep_only_secret_names(account: ServiceAccount, _old: object = None) -> None:
    if "secrets" in account:
        account["secrets"] = [{"name": secret["name"]} if "name" in secret else {} for secret in account["secrets"]]


def _account_warnings(account: Field) -> Iterator[str]:
    enforced = account["metadata"]["annotations"].key(ENFORCE_MOUNTABLE_SECRETS)
    if enforced:
        yield f"{enforced.path}: deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets"


CONFIG_MAP = Rules(
    resources.CONFIG_MAPS,
    check=check_config_map,
    check_update=_check_immutable,
    columns=(NAME, Column("Data", lambda obj: len(obj.get("data", ())) + len(obj.get("binaryData", ()))), AGE),
)
SECRET = Rules(
    resources.SECRETS,
    default=default_secret,
    check=check_secret,
    check_update=check_secret_update,
    warn=_secret_warnings,
    columns=(NAME, Column("Type", at("type")), length("Data", "data", "string"), AGE),
    selectable=by_path("type"),
)
SERVICE_ACCOUNT = Rules(
    resources.SERVICE_ACCOUNTS,
    on_create=_keep_only_secret_names,
    on_update=_keep_only_secret_names,
    warn=_account_warnings,
    other_subresources=("token",),
    columns=(NAME, length("Secrets", "secrets", "string"), AGE),
)
