# A headless Service gives each pod of a StatefulSet a name of its own.
#   mkube shell -- curl -s web-0.nginx web-1.nginx
apiVersion: v1
kind: Service
metadata:
  name: nginx
spec:
  clusterIP: None
  selector: {app: nginx}
  ports:
    - {name: web, port: 80}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
spec:
  serviceName: nginx
  replicas: 2
  selector:
    matchLabels: {app: nginx}
  template:
    metadata:
      labels: {app: nginx}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: server
          image: host
          workingDir: /site
          command: [sh, -c, 'echo "the page of $HOSTNAME" > index.html && exec python3 -m http.server 80']
          readinessProbe:
            tcpSocket: {port: 80}
            periodSeconds: 1
          volumeMounts:
            - {name: site, mountPath: /site}
  volumeClaimTemplates:
    - metadata: {name: site}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Mi}
