"""What a diagnosis could not look at. It is a finding, so that no caller can take it for an all-clear."""

from minikube.api.wording import first_few
from minikube.diagnose.finding import Finding
from minikube.diagnose.view import FORBIDDEN, NOT_MKUBE, ClusterView

NAMES_SHOWN = 12
FIXES = {FORBIDDEN: "ask as a user who may read those", NOT_MKUBE: "see the pods' logs and the nodes' conditions"}


def findings(view: ClusterView) -> list[Finding]:
    by_reason: dict[str, list[str]] = {}
    for what, reason in sorted(view.gaps.items(), key=lambda gap: ("." in gap[0], gap)):  # The core kinds first.
        by_reason.setdefault(reason, []).append(what)
    if not by_reason:
        return []
    evidence = tuple(f"{first_few(names, NAMES_SHOWN)}: {reason}" for reason, names in by_reason.items())
    fixes = dict.fromkeys(FIXES.get(reason, "repair what does not answer, and ask again") for reason in by_reason)
    return [Finding("not everything could be checked", "; ".join(fixes), evidence, unchecked=True)]
