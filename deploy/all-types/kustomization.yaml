# Audits every type. The account can then read every Secret in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target:
    kind: ClusterRole
    name: lastapplied-audit
  patch: |
    # Not `get`, which on pods/exec or nodes/proxy is far more than reading.
    - op: add
      path: /rules/-
      value: {apiGroups: ["*"], resources: ["*"], verbs: [list]}
- target:
    kind: CronJob
    name: lastapplied-audit
  patch: |
    - op: test
      path: /spec/jobTemplate/spec/template/spec/containers/0/args/2
      value: $(TYPES)
    - op: remove
      path: /spec/jobTemplate/spec/template/spec/containers/0/args/2
