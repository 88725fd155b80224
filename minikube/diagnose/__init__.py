"""Why something is unhealthy: from the object, by owners, selectors, events and logs, to the root cause and its fix."""

from minikube.diagnose.finding import Finding, report, summary
from minikube.diagnose.survey import why, why_each, why_object

__all__ = ["Finding", "report", "summary", "why", "why_each", "why_object"]
