# A nightly audit of the cluster that it runs in. docs/audit.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lastapplied-audit
resources:
- namespace.yaml
- rbac.yaml
- cronjob.yaml

# No image is published. Build one from the Containerfile, and name it here.
images:
- name: kubectl-lastapplied
  newName: registry.example.invalid/kubectl-lastapplied
  newTag: "1"

# To audit every type, Secrets and custom resources included:
# components:
# - all-types

# The N of --shard is the Job's `completions`.
replacements:
- source:
    kind: CronJob
    fieldPath: spec.jobTemplate.spec.completions
  targets:
  - select:
      kind: CronJob
    fieldPaths:
    - spec.jobTemplate.spec.template.spec.containers.[name=audit].args.1
    options:
      delimiter: /
      index: 1
