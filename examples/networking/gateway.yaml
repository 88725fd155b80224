# Two versions of a server behind a Gateway. Install Gateway API's CRDs first: see docs/gateway-api.md.
#   curl http://shop.localhost:8000/                     v1, and one time in five v2
#   curl -H 'Version: next' http://shop.localhost:8000/  v2
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: shop
spec:
  gatewayClassName: mkube
  listeners:
    - {name: http, protocol: HTTP, port: 8000}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: versions
spec:
  parentRefs: [{name: shop}]
  hostnames: [shop.localhost]
  rules:
    - backendRefs:
        - {name: shop-v1, port: 80, weight: 80}
        - {name: shop-v2, port: 80, weight: 20}
    - matches:
        - headers: [{name: Version, value: next}]
      backendRefs:
        - {name: shop-v2, port: 80}
---
apiVersion: v1
kind: Pod
metadata:
  name: shop-v1
  labels: {app: shop, version: v1}
spec:
  containers:
    - name: server
      image: busybox
      imagePullPolicy: IfNotPresent
      command: [sh, -c, "echo v1 > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
  terminationGracePeriodSeconds: 0
---
apiVersion: v1
kind: Service
metadata:
  name: shop-v1
spec:
  selector: {app: shop, version: v1}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Pod
metadata:
  name: shop-v2
  labels: {app: shop, version: v2}
spec:
  containers:
    - name: server
      image: busybox
      imagePullPolicy: IfNotPresent
      command: [sh, -c, "echo v2 > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
  terminationGracePeriodSeconds: 0
---
apiVersion: v1
kind: Service
metadata:
  name: shop-v2
spec:
  selector: {app: shop, version: v2}
  ports: [{port: 80, targetPort: 8080}]
