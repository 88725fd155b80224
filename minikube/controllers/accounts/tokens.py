"""Long-lived tokens: fills in each Secret of type kubernetes.io/service-account-token that someone creates."""

from base64 import b64encode

from minikube.api.meta import annotations_of, key_of
from minikube.api.resource import Key
from minikube.api.resources import SECRETS, SERVICE_ACCOUNTS
from minikube.api.types.core import Secret, ServiceAccount
from minikube.api.well_known import ACCOUNT_NAME, TOKEN_TYPE
from minikube.client.context import Context
from minikube.client.loop import reconciling
from minikube.client.protocol import Client, get_if_present

ACCOUNT_UID = "kubernetes.io/service-account.uid"
LONGEST_LIFE_SECONDS = 2**32  # The token is bound to its Secret, and ends with that.


def by_account(secret: Secret) -> list[Key]:
    if secret.get("type") != TOKEN_TYPE:
        return []
    return [Key(secret["metadata"]["namespace"], annotations_of(secret).get(ACCOUNT_NAME, ""))]


async def run(context: Context, ca_bundle: str) -> None:
    secrets, accounts = await context.informer(SECRETS), await context.informer(SERVICE_ACCOUNTS)

    async def reconcile(secret: Secret) -> None:
        for key in by_account(secret):
            # A Secret is often applied along with its account, and the cache may be behind.
            account = await get_if_present(context.client, SERVICE_ACCOUNTS, key)
            if account and annotations_of(secret).get(ACCOUNT_UID) in (None, "", account["metadata"]["uid"]):
                await _fill(context.client, secret, account, ca_bundle)
            else:
                await context.client.delete(SECRETS, key_of(secret), uid=secret["metadata"]["uid"])

    loop = reconciling(context, secrets, reconcile)
    loop.follow(accounts, lambda account: map(key_of, secrets.index(by_account)[key_of(account)]))
    await loop.run()


async def _fill(client: Client, secret: Secret, account: ServiceAccount, ca_bundle: str) -> None:
    metadata, present = secret["metadata"], secret.get("data", {})
    data = {**present, "ca.crt": _encode(ca_bundle), "namespace": _encode(metadata["namespace"])}
    if not data.get("token"):
        bound_to = {"apiVersion": "v1", "kind": "Secret", "name": metadata["name"], "uid": metadata["uid"]}
        request = {
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"expirationSeconds": LONGEST_LIFE_SECONDS, "boundObjectRef": bound_to},
        }
        issued = await client.subresource("POST", SERVICE_ACCOUNTS, key_of(account), "token", request)
        data["token"] = _encode(issued["status"]["token"])
    if data != present:
        annotations = {**annotations_of(secret), ACCOUNT_UID: account["metadata"]["uid"]}
        filled: Secret = {**secret, "metadata": {**metadata, "annotations": annotations}, "data": data}
        await client.update(SECRETS, filled)


def _encode(text: str) -> str:
    return b64encode(text.encode()).decode()
