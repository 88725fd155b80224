"""The kinds of batch/v1."""

from minikube.api.kinds.batch.cron_jobs import CRON_JOB
from minikube.api.kinds.batch.jobs import JOB

RULES = (CRON_JOB, JOB)
