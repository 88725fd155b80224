"""The HorizontalPodAutoscaler: replicas from measured CPU and memory."""
