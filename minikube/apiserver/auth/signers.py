"""Who asked for a certificate, and who may approve or sign it."""

from collections.abc import Callable

from minikube.api.resource import Object
from minikube.apiserver.auth.identity import Attributes

VERBS = {"approval": "approve", "status": "sign"}


def admit_signing_request(
    may: Callable[[Attributes], bool], request: Attributes, new: Object, old: Object | None
) -> None:
    user = request.user
    if old is None:
        # An approver trusts these fields, so whatever the caller put there goes, however the request is made.
        for field in ("username", "uid", "groups", "extra"):
            new["spec"].pop(field, None)
        new["spec"].update(user.info())
    elif (verb := VERBS.get(request.subresource)) and (verb == "approve" or new["status"] != old["status"]):
        signer = old["spec"]["signerName"]
        names = signer, f"{signer.partition('/')[0]}/*"
        if not any(may(Attributes(user, verb, request.group, "signers", name=name)) for name in names):
            raise request.forbidden(f'user not permitted to {verb} requests with signerName "{signer}"')
