#!/bin/bash
# run.sh VERSION [TEST FLAG...] runs this folder's tests on a one-node cluster of that Kubernetes version.
set -euo pipefail
cd "$(dirname "$0")"
tools=../../tools version=$1
shift
[ "$(id -u)" = 0 ] || { echo "missing: root, to run a cluster in private namespaces" >&2; exit 1; }
$tools/need.sh runc containernetworking-plugins etcd-server busybox-static iproute2 buildah openssl git
for tool in "kubernetes-$version" containerd helm prometheus ${RUNTIME:-}; do
  PATH=$($tools/tool.sh "$tool"):$PATH
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
../cluster/images.sh "$work" 3488db8
cp "../../bin/linux-$(go env GOARCH)"/* "$work/"
if [ "${TAGS:-}" = neighbours ]; then
  PATH=$($tools/tool.sh multus):$PATH
  cp "$($tools/tool.sh whereabouts)/cmd" "$work/whereabouts"
fi
if [ -n "${DIST:-}" ]; then # the image and the chart of "make dist" replace those of the tree
  rm "$work/k8s-rdma-shared-dp-dev.image"
  cp ../../dist/*_image.oci.tar "$work/dist.image"
  tar -xf ../../dist/*.tgz -C "$work" --transform 's|^[^/]*|chart|'
  export CHART=$work/chart
fi
CGO_ENABLED=0 go test -c -trimpath -tags "e2e,grpcnotrace,${TAGS:-}" -o "$work/e2e.test"
../cluster/sandbox.sh "$work" "$work/e2e.test" -test.v -test.timeout 40m "$@" || {
  mkdir -p ../../bin && rm -rf ../../bin/e2e-logs && cp -r "$work/var/log" ../../bin/e2e-logs
  echo "The cluster's logs are in bin/e2e-logs." >&2
  exit 1
}
