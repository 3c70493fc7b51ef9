#!/bin/bash
# check-dist.sh checks the files that "make dist" has made.
set -euo pipefail
cd "$(dirname "$0")/.."
name=k8s-rdma-shared-dp
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fail() { echo "dist: $*" >&2; exit 1; }

(cd dist && sha256sum --quiet --check ./*_checksums.txt)
for archive in dist/*_linux_amd64.tar.gz; do tar -xf "$archive" -C "$work"; done
version=$("$work/$name" version | awk '{print $3}')
for file in dist/*; do [[ $file == *"$version"* ]] || fail "$file is not of version $version"; done
[ "$(dpkg-deb --field dist/*_amd64.deb Version)" = "${version/-/\~}" ] || fail "the deb has another version"
grep -q google.golang.org/grpc dist/$name*_arm64*.sbom.json || fail "the SBOM lacks the dependencies"
for image in image test-image; do
  mkdir "$work/$image"
  tar -xf dist/*_$image.oci.tar -C "$work/$image"
  for arch in amd64 arm64; do
    grep -rq "\"platform\":{\"architecture\":\"$arch\"" "$work/$image/blobs" || fail "the $image lacks $arch"
  done
done
default=$("$work/kubectl-rdma" test --help | sed -n 's/.*--image .*(default "\(.*\)")/\1/p')
grep -qF "\"$default\"" "$work/test-image/index.json" || fail "kubectl-rdma does not name the test's image, but $default"

[ "$("$work/kubectl-rdma" version)" = "kubectl rdma version $version" ] || fail "kubectl-rdma has another version"
[[ $(dpkg-deb --contents dist/*_amd64.deb) != *kubectl-rdma* ]] || fail "the deb has kubectl-rdma"
platforms=$(awk '$1 == "uri:" {sub(".*/", "", $2); archive = $2} $1 == "sha256:" {sum = $2} $1 == "bin:" {print sum, archive, $2}' dist/*_krew.yaml)
[ "$(wc -l <<<"$platforms")" = 6 ] || fail "the krew manifest lacks a platform"
while read -r sum archive program; do
  sha256sum --quiet --check <<<"$sum  dist/$archive"
  tar -tf "dist/$archive" "$program" >/dev/null
done <<<"$platforms"

# A second build, from another folder and with an empty cache, gives the same binary.
mkdir "$work/source"
git ls-files -z | xargs -0 cp --parents --target-directory "$work/source"
GOCACHE=$work/cache CGO_ENABLED=0 go -C "$work/source" build -trimpath -buildvcs=false -tags grpcnotrace,urfave_cli_no_template \
  -ldflags "-s -w -X main.buildVersion=$version" -o "$work/again" "./cmd/$name"
cmp "$work/again" "$work/$name"
echo "dist: version $version is complete, and builds the same twice"
