#!/bin/bash
# lint.sh runs every linter over the repository.
set -euo pipefail
cd "$(dirname "$0")/../.."
test/scripts/need.sh shellcheck
PATH=$(test/scripts/tool.sh linters):$(test/scripts/tool.sh helm):$(test/scripts/tool.sh promtool):$(test/scripts/tool.sh release):$PATH

set -x
go vet -tags e2e,measure ./...
GOARCH=arm64 go vet ./cmd/...
go mod tidy -diff
golangci-lint run
shellcheck .ci/run test/*/*.sh deployment/*/*.sh
actionlint .github/workflows/*.yaml
helm lint --strict --quiet deployment/helm/*
goreleaser check --quiet
promtool test rules test/alerts/*.yaml
test/scripts/apidiff.sh
