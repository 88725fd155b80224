# Three replicas of a two-container pod behind a Service. The `host` image is this machine's own programs,
# so nothing is pulled.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: server
          image: host
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          command:
            - sh
            - -c
            - |
              mkdir /tmp/site && cd /tmp/site
              echo "hello from $HOSTNAME on $NODE" > index.html
              trap exit TERM
              python3 -m http.server 8080 & wait $!
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {port: http}
            periodSeconds: 1
        # The containers of a pod share a network, so this one finds the server on localhost.
        - name: sidecar
          image: host
          command:
            - sh
            - -c
            - |
              trap exit TERM
              until page=$(curl -s localhost:8080); do sleep 0.1; done
              echo "localhost says: $page"
              sleep infinity & wait
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: http}
