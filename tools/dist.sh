#!/bin/bash
# dist.sh builds every artifact of a release into dist/, and publishes nothing.
# The version is the commit's tag without its "v", or else one made of its hash.
# REPOSITORY is the image's name in the archive, the chart and the manifests. The test's image has "-test" after that.
set -euo pipefail
cd "$(dirname "$0")/.."
name=k8s-rdma-shared-dp
repository=${REPOSITORY:-localhost/$name}
VERSION=$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null || echo "0.0.0-g$(git rev-parse --short=12 HEAD)")
export VERSION=${VERSION#v} BUILDAH_ISOLATION=chroot
export TEST_IMAGE=$repository-test:$VERSION # kubectl-rdma has this as its default
tools/need.sh buildah
for tool in release helm kubernetes-1.34.3; do PATH=$(tools/tool.sh $tool):$PATH; done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist && mkdir dist

goreleaser release --snapshot --clean --parallelism 1 --timeout 1h
cp bin/goreleaser/*.{tar.gz,deb,rpm,sbom.json} dist/
tools/krew.sh "$VERSION" dist >"dist/kubectl-rdma_${VERSION}_krew.yaml"

buildah=(buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs)
time=$(git log -1 --format=%ct)
for arch in amd64 arm64; do
  mkdir -p "$work/context/linux-$arch"
  cp bin/goreleaser/{dp,dra}_linux_"$arch"*/k8s-rdma-shared-* "$work/context/linux-$arch/"
  tools/base.sh $arch "$work/base-$arch"
  build=("${buildah[@]}" build --quiet --timestamp "$time" --platform "linux/$arch" --pull-never)
  "${build[@]}" --tag localhost/base:$arch "$work/base-$arch" >/dev/null
  "${build[@]}" --tag localhost/perftest:$arch "$(tools/tool.sh perftest-$arch)" >/dev/null
  build+=(--build-arg "TARGETARCH=$arch" --label "org.opencontainers.image.version=$VERSION")
  "${build[@]}" --manifest localhost/plugin --build-arg BASE_IMAGE=localhost/base:$arch --file images/Dockerfile "$work/context" >/dev/null
  "${build[@]}" --manifest localhost/test --build-arg PERFTEST_IMAGE=localhost/perftest:$arch --file images/test.Dockerfile "$work/context" >/dev/null
done
"${buildah[@]}" manifest push --quiet --all --format oci localhost/plugin "oci-archive:dist/${name}_${VERSION}_image.oci.tar:$repository:$VERSION"
"${buildah[@]}" manifest push --quiet --all --format oci localhost/test "oci-archive:dist/${name}_${VERSION}_test-image.oci.tar:$TEST_IMAGE"

cp -r deployment "$work/"
sed -i "s|^  repository: .*|  repository: $repository|; /No image is published/d" "$work/deployment/helm/$name/values.yaml"
helm package "$work/deployment/helm/$name" --version "$VERSION" --app-version "$VERSION" --destination dist >/dev/null
for folder in deployment/base deployment/overlays/*; do
  kubectl kustomize "$folder" | sed "s|localhost/$name:dev|$repository:$VERSION|" >"dist/${name}_${VERSION}_$(basename "$folder").yaml"
done

(cd dist && sha256sum -- * >"$work/checksums" && mv "$work/checksums" "${name}_${VERSION}_checksums.txt")
ls -1 dist
