#!/bin/bash
# apidiff.sh fails if the Go API under pkg/ breaks a program that was written for a release.
# Each release has a folder in test/released/testdata, named after its commit.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$(test/scripts/tool.sh apidiff):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for folder in test/released/testdata/*/; do
  commit=$(basename "$folder")
  test/scripts/checkout.sh "$commit" "$work/$commit"
  rm -r "${work:?}/$commit"/{cmd,test} # they are not API
  (cd "$work/$commit" && apidiff -m -w ../api "$(go list -m)")
  breaks=$(apidiff -m -incompatible "$work/api" "$(go list -m)" 2>"$work/log") || { cat "$work/log" >&2; exit 1; }
  [ -z "$breaks" ] || { printf 'These changes break the API of %s:\n%s\n' "$commit" "$breaks" >&2; exit 1; }
done
