#!/bin/bash
# tool.sh NAME prints the folder that holds a pinned tool, and installs it first if need be.
# The cases at the end are the names.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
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

# module NAME FLAG... builds the programs of the Go module tools/NAME.
module() {
  local source=$repo/tools/$1 dir
  dir=$cache/$1-$(cksum <"$source/go.mod" | cut -d' ' -f1)
  if [ ! -e "$dir/complete" ]; then
    echo "Compiling $1, which is needed only once" >&2
    CGO_ENABLED=0 go -C "$source" build "${@:2}" -o "$dir/" tool >&2
    touch "$dir/complete"
  fi
  echo "$dir"
}

# unpack PACKAGE FOLDER [APT OPTION...] puts a Debian package's files into a new folder, and moves there.
unpack() {
  rm -rf "$2" && mkdir "$2" && cd "$2"
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:3}" "$1" >&2
  dpkg --extract ./*.deb . && rm ./*.deb
}

# conda-forge has no Kubernetes after 1.34.3.
current=$(awk '$1 == "k8s.io/kubernetes" {print substr($2, 2)}' "$repo/tools/kubernetes/go.mod")

case $1 in
"kubernetes-$current")
  IFS=. read -r major minor _ <<<"$current"
  flags='-s -w'
  for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
    flags+=" -X $package.gitVersion=v$current -X $package.gitMajor=$major -X $package.gitMinor=$minor"
  done
  module kubernetes -gcflags all=-dwarf=false -ldflags "$flags"
  ;;
kubernetes-*) conda "$1" kubernetes-{node,server,client}="${1#kubernetes-}" ;;
helm) conda helm-4.2.0 kubernetes-helm=4.2.0 ;;
linters) conda linters-2.12.2 golangci-lint=2.12.2 actionlint=1.7.12 ;;
containerd) module containerd -tags no_btrfs,no_devmapper,no_zfs ;; # Distributions ship 1.x, which ignores CDI.
multus | whereabouts) module "$1" -ldflags '-s -w' ;;
containerd-debian) # The daemon and its shim, for a runtime without recursive read-only mounts.
  dir=$cache/$1
  if [ ! -e "$dir/complete" ]; then
    unpack containerd "$dir"
    rm usr/bin/ctr
    touch complete
  fi
  echo "$dir/usr/bin"
  ;;
jobs) # NCCL, UCX, Open MPI and sshd, with their own libraries. They work only at this path.
  dir=$cache/jobs-2.32.3
  if [ ! -e "$dir/complete" ]; then
    rm -rf "$dir"
    micromamba create --yes --quiet --prefix "$dir" --channel conda-forge ucx=1.22.0 openmpi=5.0.11 openssh=10.5p1 >&2
    micromamba install --yes --quiet --no-deps --prefix "$dir" --channel conda-forge nccl=2.32.3.1 >&2 # without CUDA
    touch "$dir/complete"
  fi
  echo "$dir"
  ;;
release) conda release-2.11.2 goreleaser=2.11.2 syft=1.44.0 ;;
prometheus) conda prometheus-2.34.0 prometheus=2.34.0 ;;
promtool) # conda-forge's build lacks it. Debian's package is unpacked, so that it starts no service.
  dir=$cache/promtool
  if [ ! -x "$dir/usr/bin/promtool" ]; then
    apt-cache show prometheus >/dev/null 2>&1 || apt-get update -qq >&2
    package=prometheus
    ! apt-cache show promtool 2>/dev/null | grep -q . || package=promtool # a package of its own after Debian 12
    unpack "$package" "$dir"
  fi
  echo "$dir/usr/bin"
  ;;
busybox-* | qemu-user) # Programs for another architecture come from apt's lists of their own.
  dir=$cache/$1
  if [ ! -e "$dir/complete" ]; then
    package=qemu-user-static arch=$(dpkg --print-architecture)
    [ "$1" = qemu-user ] || package=busybox-static arch=${1#busybox-}
    mkdir -p "$cache/lists-$arch/partial"
    apt=(-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "Dir::State::lists=$cache/lists-$arch" -o Dir::State::status=/dev/null -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
    apt-get update -qq -o APT::Sandbox::User="$(id -un)" "${apt[@]}" >&2
    unpack "$package" "$dir" "${apt[@]}"
    touch complete
  fi
  if [ -d "$dir/bin" ]; then echo "$dir/bin"; else echo "$dir/usr/bin"; fi
  ;;
perftest-*) # The build context of an image with only perftest, for one architecture.
  dir=$cache/$1-$(cksum <"$repo/images/perftest.sh" | cut -d' ' -f1)
  if [ ! -e "$dir/Dockerfile" ]; then
    rm -rf "$dir" && mkdir "$dir"
    "$repo/images/perftest.sh" "${1#perftest-}" "$dir/root" >&2
    printf '%s\n' 'FROM scratch' 'COPY root /' 'ENV PATH=/usr/bin' >"$dir/Dockerfile"
  fi
  echo "$dir"
  ;;
kernel) # Debian's kernel is unpacked, not installed. rxe-wire.ko must have the same version, so it is built at the same time.
  dir=$cache/kernel-$(cat "$repo"/test/cluster/rxe/* | cksum | cut -d' ' -f1)
  if [ ! -e "$dir/complete" ]; then
    package=$(apt-cache depends "${KERNEL_PACKAGE:-linux-image-amd64}" | awk '/Depends: linux-image/ && !n++ {print $2}')
    [ -n "$package" ] || { echo "missing: Debian's linux-image-amd64 in apt's lists; KERNEL_PACKAGE names another" >&2; exit 1; }
    unpack "$package" "$dir"
    [ -d lib ] || ln -s usr/lib lib
    depmod --basedir . "$(ls lib/modules)"
    "$repo/test/cluster/rxe/build.sh" "$(ls lib/modules)" "$dir/rxe-wire.ko"
    touch complete
  fi
  echo "$dir"
  ;;
*) echo "unknown tool: $1" >&2; exit 2 ;;
esac
