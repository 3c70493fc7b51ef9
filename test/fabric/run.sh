#!/bin/bash
# run.sh VERSION [TEST FLAG...] runs this folder's tests on a cluster of that Kubernetes version, whose two nodes
# are QEMU guests. The tests, the control plane and the switches run here, in private namespaces with no route out.
set -euo pipefail
cd "$(dirname "$0")"
tools=../../tools version=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
../cluster/prepare.sh "$work/in" "$version" 3488db8
$tools/need.sh qemu-system-x86 cpio xz-utils busybox-static # there is no network for that later
PATH=$($tools/tool.sh "kubernetes-$version"):$($tools/tool.sh helm):$PATH

CGO_ENABLED=0 go test -c -trimpath -tags e2e,grpcnotrace -o "$work/in/bin/fabric.test"
CGO_ENABLED=0 go build -trimpath -tags e2e,grpcnotrace -o "$work/in/bin/fabric-node" ./node
echo fabric-node >"$work/in/command"
cp "../../bin/linux-$(go env GOARCH)/kubectl-rdma" "$work/in/bin/"
mkdir "$work/in/cni" "$work/log"
cp cni.sh "$work/in/cni/routed"
cp /usr/lib/cni/loopback "$work/in/cni/"

# shellcheck disable=SC2016 # The inner shell expands these.
enter='mount -t tmpfs run /run && mount --bind "$SANDBOX/log" /var/log && ip link set lo up && { "$@" & wait $!; }'
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
PATH=$PATH:$work/in/bin SANDBOX=$work KUBECACHEDIR=$work/cache unshare --mount --net --pid --fork --kill-child --mount-proc \
  sh -c "$enter" - "$work/in/bin/fabric.test" -test.v -test.timeout 74m "$@" || {
  rm -rf ../../bin/fabric-logs && cp -r "$work/log" ../../bin/fabric-logs
  echo "The cluster's logs are in bin/fabric-logs." >&2
  exit 1
}
