#!/bin/bash
# base.sh ARCH FOLDER writes the build context of a base image that holds only
# Debian's static busybox, so that no image has to be pulled.
set -euo pipefail
tools=$(dirname "$0") context=$2
"$tools/need.sh" busybox-static
mkdir -p "$context"/root/{bin,tmp}
cp "$("$tools/tool.sh" "busybox-$1")/busybox" "$context/root/bin/"
/bin/busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$context/root/bin/{}"
# With the node's /usr mounted, a pod can run the node's programs.
ln -s usr/lib usr/lib64 "$context/root/"
printf '%s\n' 'FROM scratch' 'COPY root /' 'ENV PATH=/bin:/usr/bin' 'CMD ["sleep", "2147483647"]' >"$context/Dockerfile"
