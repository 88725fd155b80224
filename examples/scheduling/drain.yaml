# A drain moves these one at a time, so that two always serve:  kubectl drain node-1 --ignore-daemonsets
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guarded
spec:
  replicas: 3
  selector:
    matchLabels: {app: guarded}
  template:
    metadata:
      labels: {app: guarded}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: idle
          image: registry.k8s.io/pause:3.10
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: guarded
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: guarded}
