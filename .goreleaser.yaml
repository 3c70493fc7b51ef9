# "make dist" runs this, and then adds the image, the chart and the manifests. It publishes nothing.
version: 2
project_name: k8s-rdma-shared-dp
dist: bin/goreleaser
snapshot:
  version_template: "{{ .Env.VERSION }}"
builds:
  - &build
    id: dp
    main: ./cmd/k8s-rdma-shared-dp
    binary: k8s-rdma-shared-dp
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    # Nothing of the machine or the time goes into a binary.
    flags: [-trimpath, -buildvcs=false]
    tags: [grpcnotrace, urfave_cli_no_template]
    ldflags: ["-s -w -X main.buildVersion={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: dra
    main: ./cmd/k8s-rdma-shared-dra
    binary: k8s-rdma-shared-dra
  - <<: *build
    id: kubectl
    main: ./cmd/kubectl-rdma
    binary: kubectl-rdma
    goos: [linux, darwin, windows]
    ldflags: ["-s -w -X main.buildVersion={{ .Version }} -X main.testImage={{ .Env.TEST_IMAGE }}"]
archives:
  - id: node
    ids: [dp, dra]
    files: [README.md, CHANGELOG.md, docs, configs/*.json*]
  - id: kubectl
    ids: [kubectl]
    name_template: "kubectl-rdma_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [docs/accept.md, docs/reference/kubectl.md, docs/reference/fabric-test.md]
nfpms:
  - ids: [dp, dra]
    formats: [deb, rpm]
    description: Kubernetes device plugin that lets many pods share a node's InfiniBand and RoCE adapters
    homepage: https://github.com/k8srdmashareddp/k8s-rdma-shared-dp
    maintainer: The k8s-rdma-shared-dp project
    mtime: "{{ .CommitDate }}"
    contents:
      - {src: deployment/systemd/k8s-rdma-shared-dp.service, dst: /usr/lib/systemd/system/k8s-rdma-shared-dp.service}
      - {src: configs/default.json, dst: /etc/k8s-rdma-shared-dp/config.json, type: config|noreplace}
    scripts:
      postinstall: deployment/package/postinstall.sh
      preremove: deployment/package/preremove.sh
sboms:
  - artifacts: archive
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]
    args: [$artifact, --output, spdx-json=$document]
checksum:
  disable: true # the last step of "make dist" covers every file
changelog:
  disable: true
release:
  disable: true
