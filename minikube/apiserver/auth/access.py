"""The checks that a request passes in turn: authenticate, authorize and, for a write, admit."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Self

from minikube.api import clock, resources
from minikube.api.errors import BadRequest, Unauthorized
from minikube.api.resource import Object, Resource
from minikube.api.selectors import parse_fields
from minikube.api.well_known import MASTERS
from minikube.apiserver.auth.bootstrap_tokens import bootstrap_user
from minikube.apiserver.auth.escalation import check_escalation
from minikube.apiserver.auth.identity import ANONYMOUS, AUTHENTICATED, Attributes, Decision, User
from minikube.apiserver.auth.impersonation import impersonated
from minikube.apiserver.auth.nodes import NodeAuthorizer
from minikube.apiserver.auth.rbac import Rbac
from minikube.apiserver.auth.reviews import attributes_of, rules_status
from minikube.apiserver.auth.service_accounts import ServiceAccountTokens
from minikube.apiserver.auth.signers import check_signer
from minikube.apiserver.auth.usage import UsedPermissions
from minikube.store.protocol import Store

REVIEWS: frozenset[Resource[Any]] = frozenset(row for row in resources.BUILT_IN if row.kind.endswith("Review"))


class Auth:
    def __init__(
        self,
        store: Store,
        service_accounts: ServiceAccountTokens | None = None,
        tokens: Mapping[str, User] | None = None,
        *,
        node_authorizer: bool = True,
    ) -> None:
        """`tokens` are bearer tokens that never expire."""
        self._store = store
        self._rbac = Rbac(store)
        self._nodes = NodeAuthorizer(store) if node_authorizer else None
        self.usage = UsedPermissions()
        self.service_accounts = service_accounts or ServiceAccountTokens(store)
        # Looked up by digest, so that the time a miss takes says nothing about a token.
        self._static_tokens = {_digest(token): user for token, user in (tokens or {}).items()}

    def over(self, trial: Store) -> Self:
        """A copy that also sees the roles and bindings of a trial."""
        layered = copy(self)
        layered._rbac = Rbac(trial, self._rbac)
        return layered

    def authenticate(self, headers: Sequence[tuple[bytes, bytes]], peer: User | None) -> User:
        """`headers` are as ASGI gives them. `peer` is the user of the socket or client certificate, and comes first."""
        user, impersonates = peer, False
        for name, value in headers:
            if name == b"authorization" and user is None:
                scheme, _, token = value.decode("latin-1").strip().partition(" ")
                try:
                    user = (
                        self._token_user(token.strip(), self.service_accounts.audiences)[0]
                        if scheme.lower() == "bearer"
                        else None
                    )
                except Unauthorized:
                    raise Unauthorized("Unauthorized") from None  # An unauthenticated caller is not told why.
            elif name.startswith(b"impersonate-"):
                impersonates = True
        user = user or ANONYMOUS
        return impersonated(user, headers, self.authorize) if impersonates else user

    def authorize(self, request: Attributes) -> str:
        """Why it is allowed. Raises Forbidden."""
        if MASTERS in request.user.groups:
            self.usage.add(request)
            return ""
        if request.fields and not request.name and request.verb in ("list", "watch"):
            with suppress(BadRequest):  # It is refused later, if the caller may ask at all.
                request = request._replace(name=parse_fields(request.fields).pinned("metadata.name") or "")
        decision = self.decide(request)
        if not decision.allowed:
            raise request.denied(decision.reason)
        self.usage.add(request)
        return decision.reason

    def admit(self, request: Attributes, new: Object, old: Object | None) -> None:
        """The part of authorization that needs the object: a role that grants too much, another's signer."""
        if request.group == resources.ROLES.group:
            if MASTERS not in request.user.groups:
                check_escalation(self._rbac, request, new, old)
            self.usage.add_granted(request, (self._rbac.rules_of(new) if "roleRef" in new else new.get("rules")) or ())
        elif request.collection == resources.CERTIFICATE_SIGNING_REQUESTS.name and old is not None:
            check_signer(self._use, request, new, old)

    def _use(self, request: Attributes) -> bool:
        if allowed := self.decide(request).allowed:
            self.usage.add(request)
        return allowed

    def review(self, user: User, resource: Resource[Any], review: Object) -> dict[str, Any]:
        """A decoded object of one of the REVIEWS, with its status filled in."""
        answer = {**review, "kind": resource.kind, "apiVersion": resource.api_version}
        if resource == resources.TOKEN_REVIEWS:
            return {**answer, "status": self._review_token(review["spec"])}
        if resource == resources.SELF_SUBJECT_REVIEWS:
            return {**answer, "metadata": {"creationTimestamp": clock.timestamp()}, "status": {"userInfo": user.info()}}
        if resource == resources.SELF_SUBJECT_RULES_REVIEWS:
            if not review["spec"].get("namespace"):
                raise BadRequest("no namespace on request")
            return {**answer, "status": rules_status(self._rbac.rules_for(user, review["spec"]["namespace"]))}
        allowed, reason = self.decide(attributes_of(user, resource, review))
        return {**answer, "status": {"allowed": allowed, "reason": reason} if reason else {"allowed": allowed}}

    def decide(self, request: Attributes) -> Decision:
        if MASTERS in request.user.groups:
            return Decision(True)
        node = request.user.node
        as_node = self._nodes.decide(node, request) if node and self._nodes else Decision(False)
        if as_node.allowed:
            return as_node
        by_role = self._rbac.decide(request)
        return by_role if by_role.allowed or not as_node.reason else as_node

    def _token_user(self, token: str, audiences: Sequence[str]) -> tuple[User, list[str]]:
        user = self._static_tokens.get(_digest(token)) or bootstrap_user(self._store, token)
        if user is None:
            user, accepted = self.service_accounts.verify(token, audiences)
        elif not (accepted := [audience for audience in audiences if audience in self.service_accounts.audiences]):
            raise Unauthorized("invalid bearer token")
        return user if AUTHENTICATED in user.groups else replace(user, groups=(*user.groups, AUTHENTICATED)), accepted

    def _review_token(self, spec: Object) -> dict[str, Any]:
        if not spec.get("token"):
            raise BadRequest("token is required for TokenReview in authentication")
        try:
            user, accepted = self._token_user(spec["token"], spec.get("audiences") or self.service_accounts.audiences)
        except Unauthorized as error:
            return {"user": {}, "error": error.message}
        return {"authenticated": True, "user": user.info(), "audiences": accepted}


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
