#!/bin/busybox sh
# shellcheck shell=dash
# The guest's init. It puts the host's /usr under a disk that takes all changes, and starts systemd.
set -e
/bin/busybox --install -s /bin
for module in /*.ko; do insmod "$module"; done
mkdir -p /dev /new /lower
mount -t devtmpfs devtmpfs /dev
mount -t ext4 /dev/vda /new
cd /new
mkdir -p usr in out etc/alternatives etc/systemd/system proc sys dev run tmp var/lib/dpkg var/log changes/upper changes/work
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose usr /lower
mount -t overlay -o lowerdir=/lower,upperdir=changes/upper,workdir=changes/work usr usr
mkdir -p usr/lib/modules
mount -t 9p -o $options,ro,cache=loose modules usr/lib/modules
mount -t 9p -o $options,ro,cache=loose in in
mount -t 9p -o $options out out
if [ ! -e etc/passwd ]; then
  ln -s usr/bin usr/sbin usr/lib usr/lib64 .
  ln -s ../run var/run
  echo root:x:0:0::/:/bin/sh >etc/passwd
  echo root:x:0: >etc/group
  echo 0123456789abcdef0123456789abcdef >etc/machine-id
  echo 127.0.0.1 localhost >etc/hosts
  touch etc/resolv.conf var/lib/dpkg/status
  ln -s /usr/bin/busybox etc/alternatives/awk
  printf '[Manager]\nDefaultTimeoutStopSec=5s\n' >etc/systemd/system.conf # the pods ignore SIGTERM
  cp in/units/* etc/systemd/system/
  mkdir etc/systemd/system/multi-user.target.wants
  ln -s ../adapter.service ../tests.service etc/systemd/system/multi-user.target.wants/
  ln -s /usr/lib/systemd/system/multi-user.target etc/systemd/system/default.target
  # Without udev, a login on the console would hold the boot up.
  ln -s /dev/null etc/systemd/system/getty.target
fi
exec switch_root /new /usr/lib/systemd/systemd
