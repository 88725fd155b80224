"""What a new CertificateSigningRequest says about its requester, and what it may not ask for."""

from minikube.api.kinds.certificates import CLIENT_SIGNER, groups_asked_for
from minikube.api.resources import CERTIFICATE_SIGNING_REQUESTS
from minikube.api.well_known import MASTERS
from minikube.apiserver.admission.request import Request
from minikube.store.protocol import Store


def record_requester(request: Request, _store: Store) -> None:
    """An approver trusts these fields, so they are set after all mutation, whatever the caller put there."""
    if request.creates(CERTIFICATE_SIGNING_REQUESTS):
        spec = request.object["spec"]
        for field in ("username", "uid", "groups", "extra"):
            spec.pop(field, None)
        spec.update(request.user.info())


def refuse_masters(request: Request, _store: Store) -> None:
    """A certificate cannot be revoked, and RBAC cannot restrict this group."""
    if not request.creates(CERTIFICATE_SIGNING_REQUESTS):
        return
    spec = request.object["spec"]
    if spec["signerName"] == CLIENT_SIGNER and MASTERS in groups_asked_for(spec["request"]):
        raise request.forbidden(f"use of {CLIENT_SIGNER} signer with {MASTERS} group is not allowed")
