# Each pod burns twice the CPU that it requests, so the autoscaler adds replicas up to its limit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: burner
spec:
  selector:
    matchLabels: {app: burner}
  template:
    metadata:
      labels: {app: burner}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: burn
          image: busybox
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "while :; do :; done"]
          resources:
            requests: {cpu: 25m}
            limits: {cpu: 50m}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: burner
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: burner}
  maxReplicas: 3
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
