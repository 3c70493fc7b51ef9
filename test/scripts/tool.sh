#!/bin/bash
# tool.sh NAME prints the folder that holds a pinned tool, and installs it first if need be.
# NAME is kubernetes-VERSION, containerd, helm, linters or kernel.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/k8s-rdma-shared-dp
mkdir -p "$cache"

# conda FOLDER PACKAGE... installs static binaries from conda-forge.
conda() {
  local dir=$cache/$1
  shift
  if [ ! -e "$dir/complete" ]; then
    command -v micromamba >/dev/null || { echo "missing: micromamba, to install $* from conda-forge" >&2; exit 1; }
    rm -rf "$dir"
    micromamba create --yes --quiet --no-deps --prefix "$dir" --channel conda-forge "$@" >&2
    touch "$dir/complete"
  fi
  echo "$dir/bin"
}

case $1 in
kubernetes-*) conda "$1" kubernetes-{node,server,client}="${1#kubernetes-}" ;;
helm) conda helm-4.2.0 kubernetes-helm=4.2.0 ;;
linters) conda linters-2.12.2 golangci-lint=2.12.2 actionlint=1.7.12 ;;
containerd) # Distributions ship 1.x, which ignores CDI.
  dir=$cache/containerd-$(cksum <"$repo/tools/containerd/go.mod" | cut -d' ' -f1)
  [ -x "$dir/ctr" ] || CGO_ENABLED=0 go -C "$repo/tools/containerd" build -tags no_btrfs,no_devmapper,no_zfs -o "$dir/" tool >&2
  echo "$dir"
  ;;
kernel) # Debian's kernel is unpacked, not installed.
  dir=$cache/kernel
  if [ ! -e "$dir/complete" ]; then
    package=$(apt-cache depends "${KERNEL_PACKAGE:-linux-image-amd64}" | awk '/Depends: linux-image/ && !n++ {print $2}')
    [ -n "$package" ] || { echo "missing: Debian's linux-image-amd64 in apt's lists; KERNEL_PACKAGE names another" >&2; exit 1; }
    rm -rf "$dir" && mkdir "$dir" && cd "$dir"
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" >&2
    dpkg --extract ./*.deb . && rm ./*.deb
    [ -d lib ] || ln -s usr/lib lib
    depmod --basedir . "$(ls lib/modules)"
    touch complete
  fi
  echo "$dir"
  ;;
*) echo "unknown tool: $1" >&2; exit 2 ;;
esac
