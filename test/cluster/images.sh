#!/bin/bash
# images.sh FOLDER [COMMIT] builds the project's images on bases made of Debian's
# packages, and saves them and busybox in FOLDER as *.image. Nothing is pulled. With a released
# COMMIT it also saves that commit's image and files, and a stand-in for Mellanox's plugin.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
out=$1 released=${2:-} scratch=$1/images
buildah=(buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs)
export BUILDAH_ISOLATION=chroot

save() { "${buildah[@]}" push --quiet "localhost/$1" "docker-archive:$out/${1/:/-}.image:localhost/$1"; }

# build SOURCE TARGET NAME [VARIABLE...]
build() {
  make --silent -C "$1" "$2" ENGINE="${buildah[*]}" "${@:4}" >/dev/null 2>"$scratch/log" || { cat "$scratch/log" >&2; exit 1; }
  save "$3"
}

"$repo/tools/base.sh" "$(go env GOARCH)" "$scratch/base"
"${buildah[@]}" build --quiet --tag localhost/busybox:test "$scratch/base" >/dev/null
save busybox:test
build "$repo" plugin-image k8s-rdma-shared-dp:dev BASE_IMAGE=localhost/busybox:test IMAGE=localhost/k8s-rdma-shared-dp:dev
"${buildah[@]}" build --quiet --tag localhost/perftest:test "$("$repo/tools/tool.sh" "perftest-$(go env GOARCH)")" >/dev/null
build "$repo" test-image k8s-rdma-shared-dp-test:dev PERFTEST_IMAGE=localhost/perftest:test TEST_IMAGE=localhost/k8s-rdma-shared-dp-test:dev

if [ -n "$released" ]; then
  git -C "$repo" cat-file -e "$released^{commit}" || { echo "missing: the commit $released: run git fetch --unshallow" >&2; exit 1; }
  git -C "$repo" archive --prefix released/ "$released" | tar -x -C "$out"
  build "$out/released" image k8s-rdma-shared-dp:released BASE_IMAGE=localhost/busybox:test IMAGE=localhost/k8s-rdma-shared-dp:released
  mkdir "$scratch/original"
  CGO_ENABLED=0 go -C "$repo" build -trimpath -tags grpcnotrace -o "$scratch/original/k8s-rdma-shared-dp" ./test/fake/mellanox/cmd
  printf '%s\n' 'FROM localhost/busybox:test' 'COPY k8s-rdma-shared-dp /bin/' 'ENTRYPOINT ["/bin/k8s-rdma-shared-dp"]' >"$scratch/original/Dockerfile"
  "${buildah[@]}" build --quiet --tag localhost/original:test "$scratch/original" >/dev/null
  save original:test
fi
if [ -n "${PEER:-}" ]; then # Mellanox's real plugin, which insists on a list of PCI IDs
  mkdir "$scratch/peer"
  cp "$PEER" "$scratch/peer/k8s-rdma-shared-dp"
  echo '15b3  Mellanox Technologies' >"$scratch/peer/pci.ids"
  printf '%s\n' 'FROM localhost/busybox:test' 'COPY k8s-rdma-shared-dp /bin/' 'COPY pci.ids /usr/share/hwdata/' 'ENTRYPOINT ["/bin/k8s-rdma-shared-dp"]' >"$scratch/peer/Dockerfile"
  "${buildah[@]}" build --quiet --tag localhost/peer:test "$scratch/peer" >/dev/null
  save peer:test
fi
rm -rf "$scratch"
