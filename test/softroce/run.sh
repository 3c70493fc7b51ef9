#!/bin/bash
# run.sh VERSION [TEST FLAG...] runs this folder's tests in a QEMU guest with a real
# RDMA kernel and that version of kubelet, and then replays the guest's snapshot here.
set -euo pipefail
cd "$(dirname "$0")"
tools=../../tools version=$1
shift
[ "$(id -u)" = 0 ] || { echo "missing: root, to build the images" >&2; exit 1; }
$tools/need.sh runc containernetworking-plugins iproute2 buildah rdmacm-utils ibverbs-utils ibverbs-providers etcd-server openssl procps
kubernetes=$($tools/tool.sh "kubernetes-$version")
containerd=$($tools/tool.sh containerd)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/in/bin"
../cluster/images.sh "$work/in"
CGO_ENABLED=0 go test -c -trimpath -tags e2e,grpcnotrace -o "$work/in/bin/softroce.test"
cp ../../bin/linux-amd64/* "$kubernetes"/kube{let,ctl,-apiserver,-scheduler} "$containerd"/{containerd*,ctr} "$work/in/bin/"
cp -r /etc/libibverbs.d "$work/in/"
printf '%s\n' -test.v -test.timeout=28m -test.skip=TestReplay "$@" >"$work/in/flags"

../cluster/guest.sh "$work" init.sh
if [ ! -e "$work/out/passed" ]; then
  cat "$work/out/qemu.log" >&2
  rm -rf ../../bin/softroce-logs && cp -r "$work/out" ../../bin/softroce-logs
  echo "The guest's tests failed. Its logs are in bin/softroce-logs." >&2
  exit 1
fi
[ $# -gt 0 ] || GUEST_OUTPUT=$work/out PATH=$work/in/bin:$PATH "$work/in/bin/softroce.test" -test.v -test.run TestReplay
