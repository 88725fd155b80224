# Naming a node skips the scheduler, so cordons and NoSchedule taints do not apply.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pinned
spec:
  replicas: 2
  selector:
    matchLabels: {app: pinned}
  template:
    metadata:
      labels: {app: pinned}
    spec:
      nodeName: node-1
      containers:
        - name: idle
          image: registry.k8s.io/pause:3.10
