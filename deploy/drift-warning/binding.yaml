apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lastapplied-drift
spec:
  policyName: lastapplied-drift
  validationActions: [Warn]
  # To warn in some namespaces only:
  # matchResources:
  #   namespaceSelector:
  #     matchLabels: {environment: production}
