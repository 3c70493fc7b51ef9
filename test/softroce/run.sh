#!/bin/bash
# run.sh VERSION [TEST FLAG...] runs this folder's tests in a QEMU guest with a real
# RDMA kernel and that version of kubelet, and then replays the guest's snapshot here.
set -euo pipefail
cd "$(dirname "$0")"
version=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
../cluster/prepare.sh "$work/in" "$version"
CGO_ENABLED=0 go test -c -trimpath -tags "e2e,grpcnotrace,${TAGS:-}" -o "$work/in/bin/softroce.test"
cp ../../bin/linux-amd64/* "$work/in/bin/"
cp ../../deployment/examples/mpi.yaml "$work/in/"
printf '%s\n' softroce.test -test.v -test.timeout=28m -test.skip=TestReplay "$@" >"$work/in/command"

../cluster/guest.sh "$work" ../cluster/init.sh
if [ ! -e "$work/out/passed" ]; then
  cat "$work/out/qemu.log" >&2
  rm -rf ../../bin/softroce-logs && cp -r "$work/out" ../../bin/softroce-logs
  echo "The guest's tests failed. Its logs are in bin/softroce-logs." >&2
  exit 1
fi
# With test flags, the guest may have left out the test that takes the snapshot.
if [ $# -eq 0 ] || [ -e "$work/out/snapshot.tar.gz" ]; then
  GUEST_OUTPUT=$work/out PATH=$work/in/bin:$PATH "$work/in/bin/softroce.test" -test.v -test.run TestReplay
fi
