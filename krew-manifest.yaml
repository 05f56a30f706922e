# The template of dist/lastapplied.yaml. `make dist` fills in each ${name}, and repeats the
# platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: lastapplied
spec:
  version: v${version}
  homepage: ${homepage}
  shortDescription: Inspect last-applied config and deploy safely
  description: |
    Works with the last-applied-configuration annotation that `kubectl apply`
    keeps. You can view, set, edit and diff it, accept or revert drift, export
    live objects as manifests, and audit whole clusters.

    Its apply says by its exit code whether anything changed. It can plan,
    prune, run hooks, wait and undo. For an ApplySet, it also has history,
    status, rollback and delete.
  caveats: |
    For tab completion, run this once with a directory that is on your PATH:
      kubectl lastapplied completion --install ~/.krew/bin
  platforms:
    - selector:
        matchLabels:
          os: ${os}
          arch: ${arch}
      uri: ${uri}
      sha256: ${sha256}
      bin: kubectl-lastapplied
