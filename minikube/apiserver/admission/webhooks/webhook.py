"""One configured webhook, and one call to it.

If a webhook was there at start-up, being unreachable does not block the writes that bring it back (`startup.py`)
until it has come back. It blocks every other write.
"""

import asyncio
import logging
import math
from typing import TYPE_CHECKING, Any

from minikube.api import names
from minikube.api import resources as built_in
from minikube.api.errors import ApiError, TooManyRequests
from minikube.api.resource import Json, Object, Resource
from minikube.apiserver.admission import startup
from minikube.apiserver.admission.matching import Matcher
from minikube.apiserver.admission.request import Request
from minikube.apiserver.admission.webhooks import review
from minikube.apiserver.limits import REQUESTS_IN_FLIGHT
from minikube.apiserver.outbound import CallFailed, Outbound
from minikube.store.protocol import Record

if TYPE_CHECKING:
    from minikube.apiserver.admission.match_conditions import MatchConditions

log = logging.getLogger(__name__)

# How long a write that brings it back waits for it, and after a failure how long the next ones do not try.
RECOVERY_TIMEOUT_SECONDS, RECOVERY_PAUSE_SECONDS = 1, 5
# After its first answer, which may come through an endpoint that is about to be reported as not ready.
RECOVERY_GRACE_SECONDS = 30


class Webhook:
    def __init__(self, configuration: Record, spec: Object, outbound: Outbound, *, recovering_until: float) -> None:
        self.configuration = configuration
        self.spec = spec
        self.name: str = spec["name"]
        self.id = configuration.key.name, self.name
        self.matcher = Matcher(spec)
        self.fails_open = spec.get("failurePolicy") == "Ignore"
        self.recovering_until = recovering_until  # By the event loop's clock. Infinite until it answers.
        self.waiting = 0  # Requests from outside the daemon.
        self._is_mutating = configuration.object["kind"] == built_in.MUTATING_WEBHOOK_CONFIGURATIONS.kind
        versions = [f"admission.k8s.io/{version}" for version in spec["admissionReviewVersions"]]
        self._api_version = next(version for version in versions if version in (review.V1, review.V1BETA1))
        self._outbound = outbound
        self._conditions: MatchConditions | None = None  # Compiled when a request first matches.
        self._is_failing = False
        self._paused_until = 0.0

    def must_not_block(self, request: Request) -> bool:
        return _now() < self.recovering_until and startup.revives_webhook(request)

    async def conditions_hold(self, request: Request, resource: Resource[Any]) -> bool:
        if not self.spec.get("matchConditions"):
            return True
        from minikube.apiserver.admission.expressions import ExpressionFailed
        from minikube.apiserver.admission.match_conditions import MatchConditions

        self._conditions = self._conditions or MatchConditions(self.spec["matchConditions"])
        try:
            return await self._conditions.match(request, resource)
        except ExpressionFailed as error:
            if (self.fails_open and error.may_ignore) or self.must_not_block(request):
                return False
            raise request.forbidden(str(error)) from None

    async def call(
        self, request: Request, resource: Resource[Any], new: Json | None, old: Json | None
    ) -> review.Verdict | None:
        """None if the call failed and that is to be ignored. Raises the error for a failure or a denial."""
        is_recovery = self.must_not_block(request)
        if is_recovery and _now() < self._paused_until:
            return None
        seconds = RECOVERY_TIMEOUT_SECONDS if is_recovery else self.spec["timeoutSeconds"]
        uid, is_external = names.uid(), not request.options.trusted
        if is_external and self.waiting >= REQUESTS_IN_FLIGHT:
            why = f'{self.waiting} are already waiting for the webhook "{self.name}"'
            raise TooManyRequests(f"Too many requests, please try again later: {why}", {"retryAfterSeconds": 1})
        self.waiting += is_external
        try:
            body = review.encode(self._api_version, uid, request, resource, new, old)
            with self._outbound.calls.observing(self.spec, lambda: self._dry_run(body, uid)):
                verdict = await self._ask(body, uid, seconds)
        except CallFailed as error:
            self._failed(f'failed calling webhook "{self.name}": {error}', is_recovery)
            return None
        finally:
            self.waiting -= is_external
        self._is_failing = False
        if self.recovering_until == math.inf:
            self.recovering_until = _now() + RECOVERY_GRACE_SECONDS
        request.warnings += verdict.warnings
        for name, value in verdict.annotations.items():
            if not names.qualified_name(key := f"{self.name}/{name}"):
                request.options.audit_annotations.setdefault(key, value)
        if not verdict.allowed:
            raise review.denial(self.name, verdict.status)
        return verdict

    async def _dry_run(self, body: bytes, uid: str) -> review.Verdict:
        """Every webhook has declared that one has no side effects."""
        return await self._ask(review.as_dry_run(body), uid, self.spec["timeoutSeconds"])

    async def _ask(self, body: bytes, uid: str, seconds: int) -> review.Verdict:
        stage = "could not get REST client"
        try:
            remote = self._outbound.remote(self.spec["clientConfig"])
            stage = "failed to call webhook"
            answer = await remote.post(body, seconds)
        except CallFailed as error:
            raise CallFailed(f"{stage}: {error}") from None
        return review.verdict_of(answer, self._api_version, uid, mutating=self._is_mutating)

    def _failed(self, message: str, is_recovery: bool) -> None:
        if not self._is_failing:  # Once, however many writes it fails.
            log.warning("%s", message)
        self._is_failing = True
        if is_recovery:
            self._paused_until = _now() + RECOVERY_PAUSE_SECONDS
        elif not self.fails_open:
            raise internal_error(message)


def _now() -> float:
    return asyncio.get_running_loop().time()


def internal_error(message: str) -> ApiError:
    return ApiError(f"Internal error occurred: {message}", {"causes": [{"message": message}]})
