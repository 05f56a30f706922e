# Reviewed by the platform team.
apiVersion: kubectl-lastapplied/v1
kind: AuditBaseline
findings:  # oldest first
  # --- shop ---

  # Scaled by hand for the sale.
  - id: drift-04b48fd32df0731c
    severity: warning
    context: prod
    namespace: shop
    object: deployment.apps/web
    path: spec.replicas
    reason: |
      Until the autoscaler is in.

      - not a new entry
    expires: 2031-01-31  # after the sale
    ticket: OPS-12

  # Nobody knows who made it.
  - id: missing-9daa6b423d5aa588
    severity: info
    namespace: shop
    object: configmap/legacy
    reason: "it's: old"
    expires:
# The end.
