#!/bin/bash
# lint.sh runs every linter over the repository.
set -euo pipefail
cd "$(dirname "$0")/../.."
test/scripts/need.sh shellcheck
PATH=$(test/scripts/tool.sh linters):$(test/scripts/tool.sh helm):$PATH

set -x
go vet -tags e2e ./...
GOARCH=arm64 go vet ./cmd/...
go mod tidy -diff
golangci-lint run
shellcheck .ci/run test/*/*.sh
actionlint .github/workflows/*.yaml
helm lint --strict --quiet deployment/helm/*
test/scripts/apidiff.sh
