# One pod on every node. To keep it to some:
#   kubectl label node node-2 disktype=ssd
#   kubectl patch daemonset agent -p '{"spec":{"template":{"spec":{"nodeSelector":{"disktype":"ssd"}}}}}'
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
        - {name: nginx, image: nginx, imagePullPolicy: IfNotPresent}
