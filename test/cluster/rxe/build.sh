#!/bin/bash
# build.sh VERSION OUTPUT builds Soft-RoCE with rxe_wire.c, for Debian's kernel of that version, such as 6.1.0-40-amd64.
#
# Debian's own module sends and receives through the IP stack of the host's namespace, so a pod's
# own GID cannot reach another adapter. This one addresses its frames as an adapter does.
# It is only for tests. It is under GPL-2.0, and must stay out of every release file.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) version=$1 output=$2
"$here/../../../tools/need.sh" gcc make libelf1 xz-utils
echo "Compiling Soft-RoCE for the tests, which is needed only once" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The module uses the structures of ib_core, so its source must be that of the very same kernel.
headers=linux-headers-$version
source=linux-source-$(cut -d. -f1,2 <<<"$version")
release=$(apt-cache show "$headers" | awk '$1 == "Version:" && !seen++ {print $2}')
mapfile -t packages < <(apt-cache depends "$headers" | awk '$1 == "Depends:" && $2 ~ /^linux-(headers|kbuild)/ {print $2}')
packages+=("$headers" "$source")
apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${packages[@]/%/=$release}"
for package in ./*.deb; do dpkg --extract "$package" .; done
tar --extract --file "usr/src/$source.tar.xz" --strip-components 4 "$source/drivers/infiniband/sw/rxe"
sed --in-place "s|/usr/src|$work&|" "usr/src/$headers/Makefile"

# change FILE COUNT SCRIPT edits a file of the module, and stops unless that many lines differ.
change() {
  cp "rxe/$1" before
  sed --in-place --regexp-extended "$3" "rxe/$1"
  [ "$(diff before "rxe/$1" | grep -c '^>')" = "$2" ] || { echo "$1 of Linux $version does not suit this edit: $3" >&2; exit 1; }
}
cp "$here"/rxe_wire.[ch] rxe/
change rxe_net.c 1 '/^#include "rxe_loc.h"/a #include "rxe_wire.h"'
change rxe_net.c 1 's/^int rxe_prepare\(/int __maybe_unused unused_prepare(/'
change rxe_net.c 2 's/\bip6?_local_out\(.*\);/rxe_wire_send(pkt, skb);/'
change rxe_net.c 1 '/^static int rxe_notify\(/,/^}/ s/^\tif \(!rxe\)/\trxe_wire_notify(ndev, event);\n&/'
# A frame is taken before a VLAN link gets it, and so still has its tag.
change rxe_resp.c 2 's/is_vlan_dev\(skb->dev\)/skb_vlan_tag_present(skb)/; s/vlan_dev_vlan_id\(skb->dev\)/skb_vlan_tag_get_id(skb)/'
cat >>rxe/Makefile <<'END'
rdma_rxe-y += rxe_wire.o
ccflags-y += -g0 -Wno-missing-prototypes -Wno-missing-declarations
END

make --silent --jobs "$(nproc)" -C "usr/src/$headers" M="$work/rxe" CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2
cp rxe/rdma_rxe.ko "$output"
