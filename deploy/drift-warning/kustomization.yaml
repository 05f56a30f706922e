# Warns whoever changes a field that apply manages. It needs Kubernetes 1.30, and never denies.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- policy.yaml
- binding.yaml
