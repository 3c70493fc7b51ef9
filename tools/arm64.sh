#!/bin/bash
# arm64.sh runs the demo and the unit tests as arm64 programs, under qemu-user. The
# emulator is registered in a user namespace, so the machine's own binfmt settings stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ "${1:-}" != --inside ]; then
  QEMU=$(tools/tool.sh qemu-user)/qemu-aarch64-static exec unshare --user --map-root-user --mount "$0" --inside
fi
binfmt=$(mktemp -d)
mount -t binfmt_misc binfmt_misc "$binfmt" || { echo "missing: Linux 6.7 or later, for binfmt_misc in a user namespace" >&2; exit 1; }
trap 'umount "$binfmt" && rmdir "$binfmt"' EXIT
# An ELF file whose machine, at byte 18, is AArch64.
printf '%s' ':arm64:M:18:\xb7\x00::'"$QEMU"':F' >"$binfmt/register"

# The same flags as for a release, so that the compiled packages are shared with it.
export GOARCH=arm64 CGO_ENABLED=0 GOFLAGS='-trimpath -tags=grpcnotrace,urfave_cli_no_template'
go run ./test/demo
# test/contract builds the programs. Compile them first, so that this does not count against the tests' time limit.
go build ./cmd/...
go test -vet=off -count 1 -timeout 30m ./...
