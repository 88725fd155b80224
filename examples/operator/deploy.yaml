# The operator in a pod. The image `host` is your machine's Python, which must have kopf.
#   kubectl create configmap websites --from-file=examples/operator/websites.py --from-file=examples/operator/webhooks.py
#   kubectl apply -f examples/operator/crd.yaml -f examples/operator/deploy.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: websites}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: websites}
rules:
  - {apiGroups: [example.com], resources: [websites, websites/status], verbs: [get, list, watch, patch]}
  - {apiGroups: ["", apps], resources: [services, deployments, events], verbs: [list, watch, create, patch]}
  - {apiGroups: ["", apiextensions.k8s.io], resources: [namespaces, customresourcedefinitions], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: websites}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: websites}
subjects:
  - {kind: ServiceAccount, name: websites, namespace: default}
---
apiVersion: v1
kind: Service
metadata: {name: websites}
spec:
  selector: {app: websites}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: websites}
spec:
  selector: {matchLabels: {app: websites}}
  template:
    metadata: {labels: {app: websites}}
    spec:
      serviceAccountName: websites
      volumes: [{name: code, configMap: {name: websites}}]
      containers:
        - name: operator
          image: host
          command: [python3, -m, kopf, run, --standalone, --namespace=$(POD_NAMESPACE), websites.py, webhooks.py]
          workingDir: /code
          env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
          volumeMounts: [{name: code, mountPath: /code}]
          readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
