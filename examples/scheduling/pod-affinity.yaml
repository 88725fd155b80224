# `together` shares one node. `apart` takes a node each if it can. `companion` must be beside a pod of `together`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: together
spec:
  replicas: 3
  selector:
    matchLabels: {app: together}
  template:
    metadata:
      labels: {app: together}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: together}
      containers:
        - name: idle
          image: registry.k8s.io/pause:3.10
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: apart
spec:
  replicas: 3
  selector:
    matchLabels: {app: apart}
  template:
    metadata:
      labels: {app: apart}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: apart}
      containers:
        - name: idle
          image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: companion
  labels: {app: companion}
spec:
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchExpressions:
              - {key: app, operator: In, values: [together]}
    podAntiAffinity:  # A preference gives way to a requirement.
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: apart}
  containers:
    - name: idle
      image: registry.k8s.io/pause:3.10
