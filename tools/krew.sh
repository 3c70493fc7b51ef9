#!/bin/bash
# krew.sh VERSION FOLDER prints the krew manifest for the archives of kubectl-rdma in a folder.
# Its addresses are those that the archives get when the tag of that version is released.
set -euo pipefail
version=$1 folder=$2 home=https://github.com/k8srdmashareddp/k8s-rdma-shared-dp

cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: rdma
spec:
  version: v$version
  homepage: $home
  shortDescription: Show and test the RDMA adapters of a cluster
  description: |
    Shows the InfiniBand and RoCE adapters of a cluster that runs k8s-rdma-shared-dp.
    It names each problem, and each node that differs from others of its kind.
    It also tells why a pod is Pending, is held, or is slow,
    and moves data between nodes to find the ports that fail.
  platforms:
END
for os in linux darwin windows; do
  program=kubectl-rdma
  [ $os != windows ] || program+=.exe
  for arch in amd64 arm64; do
    archive=kubectl-rdma_${version}_${os}_$arch.tar.gz
    checksum=$(sha256sum <"$folder/$archive")
    cat <<END
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $home/releases/download/v$version/$archive
      sha256: ${checksum%% *}
      bin: $program
END
  done
done
