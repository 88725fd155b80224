"""Who may approve or sign a CertificateSigningRequest."""

from collections.abc import Callable

from minikube.api.resource import Object
from minikube.apiserver.auth.identity import Attributes

VERBS = {"approval": "approve", "status": "sign"}


def check_signer(may: Callable[[Attributes], bool], request: Attributes, new: Object, old: Object) -> None:
    user = request.user
    if (verb := VERBS.get(request.subresource)) and (verb == "approve" or new["status"] != old["status"]):
        signer = old["spec"]["signerName"]
        names = signer, f"{signer.partition('/')[0]}/*"
        if not any(may(Attributes(user, verb, request.group, "signers", name=name)) for name in names):
            raise request.forbidden(f'user not permitted to {verb} requests with signerName "{signer}"')
