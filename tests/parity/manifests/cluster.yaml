apiVersion: v1
kind: Namespace
metadata: {name: secured, labels: {pod-security.kubernetes.io/enforce: baseline}}
spec: {finalizers: [example.com/hold]}
---
apiVersion: v1
kind: Node
metadata: {name: imagined}
spec: {podCIDR: 10.99.0.0/24, taints: [{key: slow, value: very, effect: NoSchedule}]}
status: {capacity: {cpu: "2", pods: "10"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
immutable: true
data: {a.txt: text}
binaryData: {b.bin: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: certificate}
type: kubernetes.io/tls
stringData: {tls.crt: certificate, tls.key: key}
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: "{}"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot}
secrets: [{name: token, namespace: other}]
---
apiVersion: v1
kind: Event
metadata: {name: web.1}
involvedObject: {kind: Pod, name: web, namespace: default}
reason: Started
type: Normal
count: 2
source: {component: kubelet, host: node-1}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: web.2}
regarding: {kind: Pod, name: web, namespace: default}
eventTime: "2026-01-01T00:00:00.000000Z"
reportingController: example.com/operator
reportingInstance: one
action: Start
reason: Started
type: Normal
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
    - {type: Container, min: {cpu: 10m}, max: {cpu: "4"}, defaultRequest: {cpu: 100m}, maxLimitRequestRatio: {cpu: 50}}
    - {type: PersistentVolumeClaim, max: {storage: 10Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: budget}
spec:
  hard: {pods: 10, requests.cpu: "2"}
  scopes: [Terminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  storageClassName: fast
  volumeMode: Filesystem
  local: {path: /mnt/disk}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOncePod]
  storageClassName: fast
  resources: {requests: {storage: 1Gi}}
  selector: {matchLabels: {disk: ssd}}
  dataSource: {kind: PersistentVolumeClaim, name: original}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: example.com/disks
parameters: {type: ssd}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec: {fsGroupPolicy: File, volumeLifecycleModes: [Ephemeral]}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: sandbox
overhead: {podFixed: {cpu: 100m}}
scheduling: {nodeSelector: {sandbox: "yes"}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
spec: {holderIdentity: one, leaseDurationSeconds: 15, leaseTransitions: 1}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "example:prober"}
rules: [{nonResourceURLs: [/healthz], verbs: [get]}]
aggregationRule: {clusterRoleSelectors: [{matchLabels: {probes: "yes"}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: tester}, {kind: ServiceAccount, name: robot}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prober}
roleRef: {kind: ClusterRole, name: "example:prober"}
subjects: [{kind: ServiceAccount, name: robot, namespace: default}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector}
webhooks:
  - name: inject.example.com
    sideEffects: None
    timeoutSeconds: 5
    admissionReviewVersions: [v1]
    clientConfig: {service: {name: injector, namespace: default, path: /inject}}
    rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: strict}
spec: {policyName: strict, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {a: b}}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.gadgets.example.com}
spec:
  group: gadgets.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: gadgets, namespace: default}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gizmos, kind: Gizmo, shortNames: [gz], categories: [toys]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      additionalPrinterColumns: [{name: Size, type: integer, format: int32, jsonPath: .spec.size}]
      selectableFields: [{jsonPath: .spec.size}]
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: batch-jobs}
spec:
  priorityLevelConfiguration: {name: batch-jobs}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {namespace: jobs, name: runner}}
        - {kind: Group, group: {name: jobs}}
        - {kind: User, user: {name: jo}}
      resourceRules: [{verbs: [get, list], apiGroups: [""], resources: [pods], namespaces: [jobs]}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/healthz/*]}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: batch-jobs}
spec:
  type: Limited
  limited: {borrowingLimitPercent: 10, lendablePercent: 5, limitResponse: {type: Queue, queuing: {queues: 16, handSize: 4}}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec:
  selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]
  config: [{opaque: {driver: gpu.example.com, parameters: {sharing: none}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpus}
spec:
  devices:
    requests:
      - {name: main, exactly: {deviceClassName: gpu.example.com, count: 2}}
      - name: spare
        firstAvailable:
          - {name: all, deviceClassName: gpu.example.com, allocationMode: All}
          - {name: one, deviceClassName: gpu.example.com, tolerations: [{key: hot, value: "yes", effect: NoSchedule}]}
    constraints: [{requests: [main, spare/one], matchAttribute: gpu.example.com/model}]
    config: [{requests: [main], opaque: {driver: gpu.example.com, parameters: {sharing: none}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec:
  metadata: {labels: {team: a}}
  spec: {devices: {requests: [{name: main, exactly: {deviceClassName: gpu.example.com}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpus}
spec:
  driver: gpu.example.com
  nodeName: node-1
  pool: {name: rack/node-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      attributes: {model: {string: a100}, index: {int: 0}, gpu.example.com/driver: {version: 1.2.3}}
      capacity: {memory: {value: 80Gi}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checker}
webhooks:
- name: checker.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:1/check"}
  rules: [{operations: [DELETE], apiGroups: [example.com], apiVersions: [v1], resources: [gizmos]}]
  matchConditions: [{name: named, expression: "request.name != ''"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: small}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]
  variables: [{name: count, expression: object.spec.replicas}]
  validations: [{expression: variables.count < 100, message: too many, reason: Invalid}]
  auditAnnotations: [{key: count, valueExpression: string(variables.count)}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: absent}
spec:
  drivers: [{name: disk.example.com, nodeID: absent, topologyKeys: [example.com/zone], allocatable: {count: 2}}]
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: zone}
storageClassName: fast
capacity: 1Gi
maximumVolumeSize: 1Mi
nodeTopology: {matchLabels: {example.com/zone: a}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: disk}
spec: {attacher: disk.example.com, nodeName: absent, source: {persistentVolumeName: disk}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: quick}
driverName: disk.example.com
parameters: {iops: "100"}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 192.0.2.1}
spec:
  parentRef: {group: example.com, resource: gizmos, namespace: default, name: a}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: further}
spec:
  cidrs: [192.0.2.0/24, "2001:db8::/112"]
