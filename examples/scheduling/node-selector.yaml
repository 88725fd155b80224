# Pending until a node has the label:  kubectl label node node-2 disktype=ssd
apiVersion: apps/v1
kind: Deployment
metadata:
  name: on-ssd
spec:
  replicas: 3
  selector:
    matchLabels: {app: on-ssd}
  template:
    metadata:
      labels: {app: on-ssd}
    spec:
      nodeSelector: {disktype: ssd}
      containers:
        - name: idle
          image: registry.k8s.io/pause:3.10
