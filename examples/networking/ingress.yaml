# Puts the Service of ../web.yaml behind the built-in Ingress. `mkube status` gives the port:
#   http://app.localhost:PORT/ and http://shop.localhost:PORT/store/
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: app
spec:
  rules:
    - host: app.localhost
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {number: 80}}
---
# Written for ingress-nginx, and served as it is. The server sees /store/page as /page.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /$2
spec:
  ingressClassName: nginx
  rules:
    - host: shop.localhost
      http:
        paths:
          - path: /store(/|$)(.*)
            pathType: ImplementationSpecific
            backend:
              service: {name: web, port: {number: 80}}
