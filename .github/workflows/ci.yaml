name: ci

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.29", "1.34"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # actions/checkout takes no abbreviated commit, and writes only inside the workspace.
      - name: Check out the corpus
        working-directory: ${{ runner.temp }}
        run: |
          fetch() {
            git clone --quiet --filter=blob:none --no-checkout "https://github.com/$1" "$2"
            git -C "$2" checkout --quiet --detach "$3"
          }
          fetch prometheus-operator/kube-prometheus prometheus 4d719f1d
          fetch GoogleCloudPlatform/microservices-demo boutique 34ffea91
          mkdir -p corpus/online-boutique
          mv prometheus/manifests corpus/kube-prometheus
          mv boutique/release/kubernetes-manifests.yaml corpus/online-boutique/
          # With no adapter running behind it, this would break the server's discovery.
          rm corpus/kube-prometheus/prometheusAdapter-apiService.yaml
      - run: make test test-browser test-archive KUBERNETES=${{ matrix.kubernetes }}
        env:
          LASTAPPLIED_CORPUS: ${{ runner.temp }}/corpus

  test-release:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test-release

  build:
    if: github.ref_type == 'tag'
    needs: [test, test-release]
    strategy:
      matrix:
        # An archive needs a C library as new as its builder's, so Linux builds on glibc 2.28.
        include:
          - runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - runner: macos-15-intel
          - runner: macos-15
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      # The image's own Pythons have no shared library to freeze, and setup-python's need a newer
      # glibc. conda-forge's has the library, runs here, and brings OpenSSL 3.
      - if: runner.os == 'Linux'
        run: |
          test "$(getconf GNU_LIBC_VERSION)" = "glibc 2.28"
          /opt/python/cp313-cp313/bin/python -m venv /tmp/installer
          /tmp/installer/bin/pip install --quiet '.[lab]'
          /tmp/installer/bin/python dev/lab/binaries.py /tmp/python python=3.13
          make dist PYTHON=/tmp/python/bin/python
      - if: runner.os == 'macOS'
        uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'macOS'
        run: make dist
      - name: The archive runs, and has the tag's version
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP"
          test "$("$RUNNER_TEMP/kubectl-lastapplied" --version)" = "kubectl-lastapplied ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      HOMEPAGE: ${{ github.server_url }}/${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: make manifest DOWNLOAD_URL="$HOMEPAGE/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
