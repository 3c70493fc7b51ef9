#!/bin/bash
# images.sh FOLDER builds the project's image on a base made of this machine's
# busybox, and saves both there as plugin.tar and busybox.tar. Nothing is pulled.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
out=$1 scratch=$1/images
buildah=(buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs)
export BUILDAH_ISOLATION=chroot

mkdir -p "$scratch"/base/root/{bin,tmp}
cp /bin/busybox "$scratch/base/root/bin/"
/bin/busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$scratch/base/root/bin/{}"
# With the node's /usr mounted, a pod can run the node's programs.
ln -s usr/lib usr/lib64 "$scratch/base/root/"
printf '%s\n' 'FROM scratch' 'COPY root /' 'ENV PATH=/bin:/usr/bin' 'CMD ["sleep", "2147483647"]' >"$scratch/base/Dockerfile"
"${buildah[@]}" build --quiet --tag localhost/busybox:test "$scratch/base" >/dev/null
make --silent -C "$repo" image ENGINE="${buildah[*]}" BASE_IMAGE=localhost/busybox:test >/dev/null 2>"$scratch/log" || { cat "$scratch/log" >&2; exit 1; }

"${buildah[@]}" push --quiet localhost/busybox:test "docker-archive:$out/busybox.tar:localhost/busybox:test"
"${buildah[@]}" push --quiet localhost/k8s-rdma-shared-dp:dev "docker-archive:$out/plugin.tar:localhost/k8s-rdma-shared-dp:dev"
rm -rf "$scratch"
