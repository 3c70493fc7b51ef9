#!/bin/busybox sh
# shellcheck shell=dash
# The init of a guest that prepare.sh has filled. It makes a root of the host's /usr and some empty folders,
# since runc cannot pivot away from an initramfs. There it runs the command whose words are the lines of /in/command.
set -e
if [ "$1" != tests ]; then
  /bin/busybox --install -s /bin
  for module in /*.ko; do insmod "$module"; done
  mkdir /new
  mount -t tmpfs -o mode=755 root /new
  cd /new
  mkdir -p usr lib/modules in jobs out etc proc sys dev run tmp var/lib var/log
  options=trans=virtio,version=9p2000.L,msize=512000
  mount -t 9p -o $options,ro,cache=loose usr usr
  mount -t 9p -o $options,ro,cache=loose modules lib/modules
  mount -t 9p -o $options,ro,cache=loose in in
  mount -t 9p -o $options,ro,cache=loose jobs jobs
  mount -t 9p -o $options out out
  ln -s usr/bin usr/sbin usr/lib64 .
  ln -s ../usr/lib/x86_64-linux-gnu lib/
  ln -s ../run var/run
  cp -r in/libibverbs.d etc/
  cp /init .
  exec switch_root /new /usr/bin/sh /init tests
fi

export PATH=/in/bin:/usr/sbin:/usr/bin SANDBOX=/in GUEST_OUTPUT=/out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount --make-rshared /
echo root:x:0:0::/:/bin/sh >/etc/passwd
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
echo 127.0.0.1 localhost >/etc/hosts
touch /etc/resolv.conf
modprobe --all e1000 overlay veth
modprobe bonding max_bonds=0
ip link set lo up
echo "Testing on Linux $(uname -r)"
if xargs -d '\n' env </in/command; then touch /out/passed; else dmesg >/out/kernel.log; cp -r /var/log /out/; fi
sync
busybox poweroff -f
