#!/bin/bash
# prepare.sh IN VERSION [COMMIT] fills the folder that init.sh finds as /in: with the images, that version of
# Kubernetes, containerd, the programs in jobs/ and the test module. With a released COMMIT it adds that commit's image and files.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) in=$1 version=$2 released=${3:-}
tools=$here/../../tools
[ "$(id -u)" = 0 ] || { echo "missing: root, to build the images" >&2; exit 1; }
"$tools/need.sh" runc crun containernetworking-plugins iproute2 buildah rdmacm-utils ibverbs-utils ibverbs-providers \
  etcd-server openssl procps gcc libc6-dev binutils git kmod
kubernetes=$("$tools/tool.sh" "kubernetes-$version")
containerd=$("$tools/tool.sh" containerd)
kernel=$("$tools/tool.sh" kernel)
jobs=$("$tools/tool.sh" jobs)

mkdir -p "$in/bin"
"$here/images.sh" "$in" "$released"
cp "$kubernetes"/kube{let,ctl,-apiserver,-scheduler} "$containerd"/{containerd*,ctr} "$in/bin/"
cp -r /etc/libibverbs.d "$kernel/rxe-wire.ko" "$in/"

# NCCL does not export its InfiniBand transport, so the program is told where that is.
transport=$(nm "$jobs/lib/libnccl.so.2" | awk '$3 == "ncclNetIb" {print $1}')
flags=(-O1 -Wall -Werror -I"$jobs/include" "-Wl,-rpath,$jobs/lib")
gcc "${flags[@]}" -DTRANSPORT_OFFSET="0x$transport" -o "$in/bin/nccl-send" "$here/jobs/nccl-send.c"
gcc "${flags[@]}" -Wl,--allow-shlib-undefined -o "$in/bin/mpi-swap" "$here/jobs/mpi-swap.c" "$jobs/lib/libmpi.so"
echo "$jobs" >"$in/jobs"
