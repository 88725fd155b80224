"""A certificate cannot be revoked, so none is issued to the group that no rule can stop."""

from minikube.api.kinds.certificates import CLIENT_SIGNER, groups_asked_for
from minikube.api.resources import CERTIFICATE_SIGNING_REQUESTS
from minikube.api.well_known import MASTERS
from minikube.apiserver.admission.request import Request
from minikube.store.protocol import Store


def refuse_masters(request: Request, _store: Store) -> None:
    if not request.creates(CERTIFICATE_SIGNING_REQUESTS):
        return
    spec = request.object["spec"]
    if spec["signerName"] == CLIENT_SIGNER and MASTERS in groups_asked_for(spec["request"]):
        raise request.refusal(f"use of {CLIENT_SIGNER} signer with {MASTERS} group is not allowed")
