#!/bin/bash
# run.sh VERSION [TEST FLAG...] runs this folder's tests in a QEMU guest with a real
# RDMA kernel and that version of kubelet, and then replays the guest's snapshot here.
# The guest is emulated, has no network, and can write only to a temporary folder.
set -euo pipefail
cd "$(dirname "$0")"
scripts=../scripts version=$1
shift
[ "$(id -u)" = 0 ] || { echo "missing: root, to build the images" >&2; exit 1; }
$scripts/need.sh qemu-system-x86 cpio kmod xz-utils runc containernetworking-plugins busybox-static iproute2 buildah \
  rdmacm-utils ibverbs-providers
kernel=$($scripts/tool.sh kernel)
kubernetes=$($scripts/tool.sh "kubernetes-$version")
containerd=$($scripts/tool.sh containerd)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{in/bin,out,initrd/bin}
$scripts/images.sh "$work/in"
CGO_ENABLED=0 go test -c -trimpath -tags e2e,grpcnotrace -o "$work/in/bin/softroce.test"
cp ../../bin/linux-amd64/k8s-rdma-shared-dp "$kubernetes/kubelet" "$containerd"/* "$work/in/bin/"
cp -r /etc/libibverbs.d "$work/in/"
printf '%s\n' -test.v -test.timeout=20m -test.skip=TestReplay "$@" >"$work/in/flags"

# The initramfs holds only what it takes to mount the shared folders.
cp /bin/busybox "$work/initrd/bin/"
cp init.sh "$work/initrd/init"
modprobe --dirname "$kernel" --set-version "$(ls "$kernel/lib/modules")" --config /dev/null --show-depends --all virtio_pci 9pnet_virtio 9p |
  awk '$1 == "insmod" && !seen[$2]++ {printf "%02d %s\n", NR, $2}' |
  while read -r order module; do xz --decompress --force --stdout "$module" >"$work/initrd/$order.ko"; done
(cd "$work/initrd" && find . | cpio --create --format newc --quiet) >"$work/initrd.cpio"

share() { echo "local,path=$2,mount_tag=$1,security_model=none,multidevs=remap,readonly=$3"; }
timeout --foreground 25m qemu-system-x86_64 -accel tcg -smp 2 -m 3072 -nodefaults -display none -no-reboot -serial stdio \
  -kernel "$kernel"/boot/vmlinuz-* -initrd "$work/initrd.cpio" \
  -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests' \
  -netdev hubport,id=a,hubid=0 -device e1000,netdev=a,romfile= -netdev hubport,id=b,hubid=0 -device e1000,netdev=b,romfile= \
  -virtfs "$(share usr /usr on)" -virtfs "$(share modules "$kernel/lib/modules" on)" \
  -virtfs "$(share in "$work/in" on)" -virtfs "$(share out "$work/out" off)" </dev/null 2>"$work/out/qemu.log" | tr -d '\r' || true

if [ ! -e "$work/out/passed" ]; then
  cat "$work/out/qemu.log" >&2
  rm -rf ../../bin/softroce-logs && cp -r "$work/out" ../../bin/softroce-logs
  echo "The guest's tests failed. Its logs are in bin/softroce-logs." >&2
  exit 1
fi
[ $# -gt 0 ] || GUEST_OUTPUT=$work/out PATH=$work/in/bin:$PATH "$work/in/bin/softroce.test" -test.v -test.run TestReplay
