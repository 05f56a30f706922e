apiVersion: v1
kind: ServiceAccount
metadata:
  name: lastapplied-audit
---
# RBAC cannot say "all but Secrets", so the types are named, here and in the CronJob's TYPES.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lastapplied-audit
rules:
- apiGroups: [""]
  resources:
  - configmaps
  - limitranges
  - namespaces
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - resourcequotas
  - serviceaccounts
  - services
  verbs: [get, list]
# These groups hold no Secrets.
- apiGroups:
  - admissionregistration.k8s.io
  - apiextensions.k8s.io
  - apiregistration.k8s.io
  - apps
  - autoscaling
  - batch
  - flowcontrol.apiserver.k8s.io
  - networking.k8s.io
  - node.k8s.io
  - policy
  - rbac.authorization.k8s.io
  - scheduling.k8s.io
  - storage.k8s.io
  resources: ["*"]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lastapplied-audit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lastapplied-audit
subjects:
- kind: ServiceAccount
  name: lastapplied-audit
