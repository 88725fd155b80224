# Three pods, on three nodes if there are three, sign one guest book. The default class makes the volume.
#   kubectl exec deploy/guests -- cat /book/guests
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: book
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guests
spec:
  replicas: 3
  selector:
    matchLabels: {app: guests}
  template:
    metadata:
      labels: {app: guests}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 1000}
      containers:
        - name: guest
          image: host
          command: [sh, -c, 'echo "$HOSTNAME" >> /book/guests; exec sleep infinity']
          volumeMounts:
            - {name: book, mountPath: /book}
      volumes:
        - name: book
          persistentVolumeClaim: {claimName: book}
