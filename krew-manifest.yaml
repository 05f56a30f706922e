# The template of dist/lastapplied.yaml. `make dist` fills in each ${name}, and repeats the
# platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: lastapplied
spec:
  version: v${version}
  homepage: ${homepage}
  shortDescription: View, edit, diff and audit last-applied config
  description: |
    Works with the last-applied-configuration annotation that `kubectl apply`
    keeps: view, set and edit it, compare it with files and live objects, and
    audit it across clusters. Its own apply tells by its exit code whether
    anything changed, and falls back safely where a patch cannot work.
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
