#!/bin/bash
# perftest.sh ARCH FOLDER fills a new FOLDER with the root of the test image: perftest, the RDMA providers and their libraries.
# It runs on any Debian, and only unpacks packages, so it serves every architecture.
# They come from Debian 13. The perftest of Debian 12 cannot greet its peer over IPv6.
set -euo pipefail
arch=$1 root=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

keys=/usr/share/keyrings/debian-archive-keyring.gpg
[ -e $keys ] || { echo "missing: $keys, from the package debian-archive-keyring" >&2; exit 1; }
cat >"$work/sources.list" <<END
deb [signed-by=$keys] http://deb.debian.org/debian trixie main
deb [signed-by=$keys] http://deb.debian.org/debian-security trixie-security main
END
mkdir -p "$work"/{lists,archives}/partial
apt=(-qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o APT::Sandbox::User="$(id -un)"
  -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::lists=$work/lists" -o Dir::State::status=/dev/null
  -o "Dir::Cache=$work" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o Debug::NoLocking=true)
apt-get update "${apt[@]}" --error-on=any
# These are the packages whose files ib_write_bw opens. What they depend on beyond that is only for their installation.
(cd "$work/archives" && apt-get download "${apt[@]}" perftest ibverbs-providers libibverbs1 librdmacm1t64 libibumad3 \
  libpci3 libudev1 libcap2 zlib1g libnl-3-200 libnl-route-3-200 libc6 libgcc-s1 gcc-14-base)

mkdir "$root"
mkdir -p "$root/var/lib/dpkg/status.d"
for package in "$work"/archives/*.deb; do
  dpkg-deb --extract "$package" "$root"
  dpkg-deb --field "$package" >"$root/var/lib/dpkg/status.d/$(dpkg-deb --field "$package" Package)" # for scanners
done
cd "$root"
ln -s usr/bin usr/lib .
[ ! -d usr/lib64 ] || ln -s usr/lib64 .
rm -rf usr/lib/*/gconv usr/share/{man,lintian}
find usr/bin ! -type d ! -name ib_write_bw -delete
find usr/share/doc -type f ! -name copyright -delete
