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
      - run: make test KUBERNETES=${{ matrix.kubernetes }}

  build:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        # An archive needs a C library at least as new as its builder's, so Linux is the oldest.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make dist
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
