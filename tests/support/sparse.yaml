# Manifests that spell out no default, and between them draw every default from the server.
apiVersion: v1
kind: Namespace
metadata: {name: sparse}
---
apiVersion: v1
kind: Namespace
metadata: {name: 1-limited, labels: {team: shop}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner, namespace: sparse}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: 1-limited}
spec:
  limits:
  - {type: Container, max: {cpu: "2"}, min: {memory: 1Mi}}
  - {type: Pod, max: {cpu: "4"}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: bounds, namespace: 1-limited}
spec: {hard: {pods: "5"}}
---
apiVersion: v1
kind: Pod
metadata: {name: debug, namespace: sparse}
spec:
  serviceAccountName: runner
  hostNetwork: true
  tolerations: [{key: spot, operator: Exists}]
  initContainers: [{name: first, image: "example.invalid:5000/first", resources: {limits: {cpu: "1"}}}]
  containers:
  - name: main
    image: example.invalid/debug:latest
    ports: [{containerPort: 9100}]
    resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 100m}}
    volumeMounts: [{name: scratch, mountPath: /scratch}]
  volumes: [{name: scratch, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: sparse, annotations: {team: shop}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: runner
      containers:
      - name: main
        image: example.invalid/web@sha256:0000000000000000000000000000000000000000000000000000000000000000
        securityContext: {}
        ports: [{containerPort: 53, name: tcp}, {containerPort: 53, name: udp, protocol: UDP}]
        env:
        - {name: EMPTY}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        livenessProbe: {httpGet: {port: 80}}
        readinessProbe: {grpc: {port: 81}}
        lifecycle: {preStop: {httpGet: {port: 80, path: /stop}}}
      volumes:
      - {name: a, configMap: {name: a}}
      - {name: b, secret: {secretName: b}}
      - {name: c, downwardAPI: {items: [{path: n1, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: d, projected: {sources: [{serviceAccountToken: {path: token}}]}}
      - {name: e, hostPath: {path: /var/log}}
      - {name: f, iscsi: {targetPortal: "example.invalid:3260", iqn: "iqn.2001-04.invalid.example:a", lun: 0}}
      - {name: g, rbd: {monitors: [example.invalid], image: g}}
      - {name: h, scaleIO: {gateway: example.invalid, system: h, volumeName: h, secretRef: {name: h}}}
      - {name: i, azureDisk: {diskName: i, diskURI: "https://example.invalid/i.vhd"}}
      - name: j
        ephemeral:
          volumeClaimTemplate:
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tuned, namespace: sparse}
spec:
  replicas: 0
  revisionHistoryLimit: 0
  strategy: {rollingUpdate: {maxSurge: 1}}
  selector: {matchLabels: {app: tuned}}
  template:
    metadata: {labels: {app: tuned}}
    spec:
      enableServiceLinks: true
      terminationGracePeriodSeconds: 0
      containers:
      - name: main
        image: example.invalid/tuned:latest
        imagePullPolicy: IfNotPresent
        resources: {limits: {cpu: "1"}, requests: {cpu: "1"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: sparse}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: "example.invalid/agent:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: sparse}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: "example.invalid/db:1"}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: typed, namespace: sparse}
spec:
  updateStrategy: {type: RollingUpdate}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {app: typed}}
  template:
    metadata: {labels: {app: typed}}
    spec: {containers: [{name: main, image: "example.invalid/db:1"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain, namespace: sparse}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain}}
    spec: {containers: [{name: main, image: "example.invalid/plain:1"}]}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old, namespace: sparse}
spec:
  template:
    metadata: {labels: {app: old}}
    spec: {containers: [{name: main, image: "example.invalid/old:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: sparse}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "example.invalid/job:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: queue, namespace: sparse, labels: {app: queue}}
spec:
  parallelism: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata: {labels: {app: queue}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "example.invalid/job:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: sparse}
spec:
  schedule: 0 0 29 2 *
  jobTemplate:
    spec:
      backoffLimit: 6
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: main, image: "example.invalid/job:1"}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: second, namespace: sparse}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}
  maxReplicas: 5
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: third, namespace: sparse}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: lost}
  maxReplicas: 5
  behavior: {scaleUp: {stabilizationWindowSeconds: 60}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: first, namespace: sparse}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gone}
  maxReplicas: 5
  targetCPUUtilizationPercentage: 50
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: bare, namespace: sparse}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: away}
  maxReplicas: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: all, namespace: sparse}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: v1
kind: Service
metadata: {name: dns, namespace: sparse}
spec:
  selector: {app: web}
  sessionAffinity: ClientIP
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}, {name: web, port: 80, targetPort: web}]
---
apiVersion: v1
kind: Service
metadata: {name: outside, namespace: sparse}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{name: chosen, port: 80, nodePort: 30007}, {name: any, port: 443}]
---
apiVersion: v1
kind: Service
metadata: {name: balanced, namespace: sparse}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: sparse}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: fixed, namespace: sparse}
spec: {clusterIP: 127.96.0.10, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias, namespace: sparse}
spec: {type: ExternalName, externalName: example.invalid}
---
apiVersion: v1
kind: Endpoints
metadata: {name: db, namespace: sparse}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 5432}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: by-hand, namespace: sparse}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec: {controller: example.com/edge, parameters: {kind: Settings, name: edge}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open, namespace: sparse}
spec: {podSelector: {}, ingress: [{}], egress: [{ports: [{port: 53}], to: [{namespaceSelector: {}}]}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: example.com/disks
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec: {tokenRequests: [{audience: disks}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: iscsi}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadOnlyMany]  # So that no claim but `bound` takes it.
  iscsi: {targetPortal: "example.invalid:3260", iqn: "iqn.2001-04.invalid.example:a", lun: 0}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: rbd}
spec: {storageClassName: idle, capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], rbd: {monitors: [example.invalid], image: g}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: scale}
spec:
  storageClassName: idle
  capacity: {storage: 3Gi}
  accessModes: [ReadWriteOnce]
  scaleIO: {gateway: example.invalid, system: h, volumeName: h, secretRef: {name: h}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound, namespace: sparse}
spec: {storageClassName: "", accessModes: [ReadOnlyMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: waiting, namespace: sparse}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: sparse}
data: {password: aHVudGVyMg==, empty: ""}
---
apiVersion: v1
kind: Secret
metadata: {name: token, namespace: sparse, annotations: {kubernetes.io/service-account.name: runner}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty, namespace: sparse}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "sparse:Sum"}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nothing, namespace: sparse}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers, namespace: sparse}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: Group, name: readers}, {kind: ServiceAccount, name: runner}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: 0
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: batch}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: batch}
spec: {priorityLevelConfiguration: {name: batch}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: unused}
webhooks:
- name: unused.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: sparse, name: absent}}
  rules: [{apiGroups: [unused.example.com], apiVersions: [v1], resources: [none], operations: [CREATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: unused}
webhooks:
- name: unused.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: sparse, name: absent, path: /check}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: unused}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [unused.example.com], apiVersions: [v1], resources: [none], operations: [CREATE]}]
  validations: [{expression: "true"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: sparse}
spec:
  spec:
    devices:
      requests:
      - {name: one, exactly: {deviceClassName: gpu}}
      - {name: any, firstAvailable: [{name: big, deviceClassName: gpu}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kettles.sparse.example.com}
spec:
  group: sparse.example.com
  scope: Namespaced
  names: {kind: Kettle, plural: kettles}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, default: {warm: false}, properties: {warm: {type: boolean}}}
          spec:
            type: object
            properties:
              litres: {type: integer, default: 0}
              lid: {type: object, default: {}, properties: {shut: {type: boolean, default: true}}}
              filter: {type: object, properties: {mesh: {type: string, default: fine}}}
              note: {type: string, nullable: true, default: none}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
              spouts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name, side]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, side: {type: string, default: left}}
              cups:
                type: array
                items: {type: object, properties: {size: {type: integer, default: 2}}}
---
apiVersion: sparse.example.com/v1
kind: Kettle
metadata: {name: office, namespace: sparse}
spec:
  filter: {}
  values: {protocol: TCP, none: {}, deep: {list: [], "off": false}}
  spouts: [{name: a}, {name: a, side: right}]
  cups: [{}, {size: 3}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: sparse}
spec:
  rules:
  - http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: dns, port: {number: 80}}}}]}
