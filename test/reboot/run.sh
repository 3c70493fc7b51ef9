#!/bin/bash
# run.sh VERSION boots a guest with systemd and cgroup v2 twice, on one disk. The
# first boot installs the deb from dist/ and starts a pod, which the second must bring back.
set -euo pipefail
cd "$(dirname "$0")"
tools=../../tools
[ "$(id -u)" = 0 ] || { echo "missing: root, to build the images" >&2; exit 1; }
compgen -G '../../dist/*_amd64.deb' >/dev/null || { echo "missing: the deb: run make dist" >&2; exit 1; }
$tools/need.sh systemd e2fsprogs runc containernetworking-plugins iproute2 buildah etcd-server openssl

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/in/bin"
../cluster/images.sh "$work/in"
rm "$work"/in/k8s-rdma-shared-dp-*.image # the plugin comes from the deb
CGO_ENABLED=0 go test -c -trimpath -tags e2e,grpcnotrace -o "$work/in/bin/reboot.test"
cp "$($tools/tool.sh "kubernetes-$1")"/kube{let,ctl,-apiserver} "$($tools/tool.sh containerd)"/{containerd*,ctr} "$work/in/bin/"
cp ../../dist/*_amd64.deb ../cluster/sandbox.sh ../../docs/upgrades.md "$work/in/"
cp -r units "$work/in/"
mke2fs -q -t ext4 "$work/disk" 2G >/dev/null

for boot in TestFirstBoot TestSecondBoot; do
  echo "$boot" >"$work/in/boot"
  ../cluster/guest.sh "$work" init.sh -drive "file=$work/disk,if=virtio,format=raw"
  if [ ! -e "$work/out/$boot" ]; then
    cat "$work/out/qemu.log" >&2
    rm -rf ../../bin/reboot-logs && cp -r "$work/out" ../../bin/reboot-logs
    echo "The guest's tests failed. Its logs are in bin/reboot-logs." >&2
    exit 1
  fi
done
