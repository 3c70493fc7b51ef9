name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The Soft-RoCE suite boots Debian's kernel, and the cluster needs namespaces of its own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --volume /tmp
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the tests compare with released commits
      # Kubernetes and containerd take 25 minutes to compile.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/k8s-rdma-shared-dp
          key: tools-${{ hashFiles('tools/*/go.mod', 'tools/tool.sh') }}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/go-build
            /go/pkg/mod
          key: go-${{ hashFiles('go.sum') }}
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && tools/need.sh bzip2
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs
          path: bin/*-logs
  vulnerabilities:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - run: go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./cmd/...
