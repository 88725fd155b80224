# The ReplicaSet's forerunner. Its selector can only ask for equal labels.
apiVersion: v1
kind: ReplicationController
metadata:
  name: front
spec:
  replicas: 3
  selector: {tier: front}
  template:
    metadata:
      labels: {tier: front}
    spec:
      containers:
        - {name: nginx, image: nginx, imagePullPolicy: IfNotPresent}
