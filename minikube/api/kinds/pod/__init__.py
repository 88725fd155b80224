"""The spec of a pod, which Pods and the templates of every workload share."""
