# Each replica has a name and a volume of its own, and gets both back after it has been scaled away.
apiVersion: v1
kind: Service
metadata:
  name: nginx
spec:
  clusterIP: None # So web-0.nginx and web-1.nginx name the pods themselves.
  selector: {app: web}
  ports:
    - {name: http, port: 80}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
spec:
  serviceName: nginx
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: nginx
          image: nginx
          imagePullPolicy: IfNotPresent
          volumeMounts:
            - {name: www, mountPath: /usr/share/nginx/html}
  volumeClaimTemplates:
    - metadata:
        name: www
      spec:
        accessModes: [ReadWriteMany]
        resources:
          requests: {storage: 100Mi}
