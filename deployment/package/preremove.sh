#!/bin/sh
# dpkg says "remove" and rpm says 0, unless this is an upgrade.
if [ -d /run/systemd/system ] && { [ "$1" = remove ] || [ "$1" = 0 ]; }; then
  systemctl disable --now k8s-rdma-shared-dp.service
fi
