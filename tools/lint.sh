#!/bin/bash
# lint.sh runs every linter over the repository.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/need.sh shellcheck
PATH=$(tools/tool.sh linters):$(tools/tool.sh helm):$(tools/tool.sh promtool):$(tools/tool.sh release):$PATH

set -x
go vet -tags e2e,measure,neighbours ./...
GOARCH=arm64 go vet ./cmd/...
go mod tidy -diff
golangci-lint run
shellcheck .ci/run tools/*.sh images/*.sh test/*/*.sh test/*/*/*.sh deployment/*/*.sh
actionlint .github/workflows/*.yaml
helm lint --strict --quiet deployment/helm/*
goreleaser check --quiet
promtool test rules test/contract/*.yaml
