#!/bin/bash
# run.sh VERSION [TEST FLAG...] runs this folder's tests in a QEMU guest with a real
# RDMA kernel and that version of kubelet, and then replays the guest's snapshot here.
set -euo pipefail
cd "$(dirname "$0")"
tools=../../tools version=$1
shift
[ "$(id -u)" = 0 ] || { echo "missing: root, to build the images" >&2; exit 1; }
$tools/need.sh runc crun containernetworking-plugins iproute2 buildah rdmacm-utils ibverbs-utils ibverbs-providers etcd-server openssl procps gcc libc6-dev binutils
kubernetes=$($tools/tool.sh "kubernetes-$version")
containerd=$($tools/tool.sh containerd)
jobs=$($tools/tool.sh jobs)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/in/bin"
../cluster/images.sh "$work/in"
CGO_ENABLED=0 go test -c -trimpath -tags e2e,grpcnotrace -o "$work/in/bin/softroce.test"
cp ../../bin/linux-amd64/* "$kubernetes"/kube{let,ctl,-apiserver,-scheduler} "$containerd"/{containerd*,ctr} "$work/in/bin/"
cp -r /etc/libibverbs.d ../../deployment/examples/mpi.yaml "$work/in/"
# NCCL does not export its InfiniBand transport, so the program is told where that is.
transport=$(nm "$jobs/lib/libnccl.so.2" | awk '$3 == "ncclNetIb" {print $1}')
flags=(-O1 -Wall -Werror -I"$jobs/include" "-Wl,-rpath,$jobs/lib")
gcc "${flags[@]}" -DTRANSPORT_OFFSET="0x$transport" -o "$work/in/bin/nccl-send" testdata/nccl-send.c
gcc "${flags[@]}" -Wl,--allow-shlib-undefined -o "$work/in/bin/mpi-swap" testdata/mpi-swap.c "$jobs/lib/libmpi.so"
echo "$jobs" >"$work/in/jobs"
printf '%s\n' -test.v -test.timeout=28m -test.skip=TestReplay "$@" >"$work/in/flags"

../cluster/guest.sh "$work" init.sh -virtfs "local,path=$jobs,mount_tag=jobs,security_model=none,multidevs=remap,readonly=on"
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
