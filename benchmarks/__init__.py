"""One load, run against mkube and against a real Kubernetes. `scripts/benchmark` is the way in."""
