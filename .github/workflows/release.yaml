name: Release
on:
  push:
    tags: ["v[0-9]*"]
permissions:
  contents: read
jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # the release and its files
      packages: write # the image and the chart
      id-token: write # cosign's identity
    env:
      REPOSITORY: ghcr.io/${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: sigstore/cosign-installer@v3
      - run: go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./cmd/...
      # The image's base needs Debian's arm64 packages. The runner's own mirrors serve only amd64.
      - name: Build
        run: |
          docker run --rm --privileged --env REPOSITORY --volume "$PWD:/src" --workdir /src \
            --volume "$(command -v micromamba):/usr/local/bin/micromamba:ro" golang:1.26-bookworm \
            sh -c 'git config --global --add safe.directory /src && make dist'
          sudo chown -R "$USER" dist
      - name: Push and sign
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          echo "$GH_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          skopeo copy --all --digestfile digest "oci-archive:$(echo dist/*_image.oci.tar)" "docker://$REPOSITORY:${GITHUB_REF_NAME#v}"
          cosign sign --yes "$REPOSITORY@$(cat digest)"
          skopeo copy --all --digestfile digest "oci-archive:$(echo dist/*_test-image.oci.tar)" "docker://$REPOSITORY-test:${GITHUB_REF_NAME#v}"
          cosign sign --yes "$REPOSITORY-test@$(cat digest)"
          helm push dist/*.tgz "oci://$REPOSITORY/charts"
          cosign sign --yes "$REPOSITORY/charts/k8s-rdma-shared-dp:${GITHUB_REF_NAME#v}"
          cosign sign-blob --yes --bundle dist/checksums.sigstore.json dist/*_checksums.txt
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
