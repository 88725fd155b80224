# What a Deployment makes for each template. By itself it keeps a number of pods, but never updates them.
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: front
spec:
  replicas: 3
  selector:
    matchExpressions:
      - {key: tier, operator: In, values: [front, edge]}
  template:
    metadata:
      labels: {tier: front}
    spec:
      containers:
        - {name: nginx, image: nginx, imagePullPolicy: IfNotPresent}
