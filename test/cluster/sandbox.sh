#!/bin/bash
# sandbox.sh WORK COMMAND... runs a command as root of a node of its own: private
# mount, network, PID, UTS, IPC and cgroup namespaces. Only WORK is writable,
# there is no route out, and whatever the command starts ends with it.
set -euo pipefail

# The memory controller of cgroup v1 is left alone, so that this machine's limit still binds us.
hierarchies() {
  awk '$3 == "cgroup2" || $3 == "cgroup" && $4 !~ /memory/ {print $2, $3, $4}' /proc/self/mounts | grep '^/sys/fs/cgroup'
}

# In a container with cgroup v2 the top group holds the processes, and so hands no
# controller down. They move into a group below it, where the same limits apply.
delegate_controllers() {
  local top=/sys/fs/cgroup pid controller
  [ -e $top/cgroup.type ] && [ -z "$(cat $top/cgroup.subtree_control)" ] || return 0 # the machine's own top has no type
  mkdir -p $top/container
  # shellcheck disable=SC2013 # The list must be read before the first process moves.
  for pid in $(cat $top/cgroup.procs); do echo "$pid" 2>/dev/null >$top/container/cgroup.procs || true; done
  for controller in $(<$top/cgroup.controllers); do echo "+$controller" >$top/cgroup.subtree_control; done
}

outside() {
  local group=rdma-sandbox-$$ mounts path
  mounts=$(hierarchies) || { echo "missing: cgroups in /sys/fs/cgroup" >&2; exit 1; }
  groups=()
  trap remove_groups EXIT
  delegate_controllers
  while read -r path _; do
    mkdir "$path/$group"
    groups+=("$path/$group")
    # On cgroup v1 a new cpuset has no CPUs.
    [ ! -e "$path/cpuset.memory_pressure" ] || cp "$path"/cpuset.{cpus,mems} "$path/$group/"
  done <<<"$mounts"
  unshare --mount --net --pid --uts --ipc --fork --kill-child --mount-proc bash "$0" --join "$group" "$@"
}

# Only the sandbox's first process joins the groups. On cgroup v2, the
# unshare that waits for it would keep them from handing controllers down.
join_groups() {
  local group=$1 path
  shift
  for path in $(hierarchies | cut -d' ' -f1); do echo $$ >"$path/$group/cgroup.procs"; done
  exec unshare --cgroup bash "$0" --inside "$@"
}

remove_groups() {
  [ ${#groups[@]} -gt 0 ] || return 0 # with no path, find would work on the current folder
  for _ in {1..50}; do
    find "${groups[@]}" -depth -type d -delete 2>/dev/null || true
    [ -n "$(find "${groups[@]}" -maxdepth 0 2>/dev/null)" ] || return 0
    sleep 0.1
  done
}

private_dev() {
  mount -t tmpfs -o mode=755 dev /dev
  local name minor
  for name in null:3 zero:5 full:7 random:8 urandom:9 kmsg:3; do
    minor=${name#*:}
    mknod -m 666 "/dev/${name%:*}" c 1 "$minor"
  done
  mknod -m 666 /dev/tty c 5 0
  mkdir /dev/pts /dev/shm
  mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
  ln -s pts/ptmx /proc/self/fd /dev/
  ln -s fd/0 /dev/stdin
}

private_cgroups() {
  local mounts path type options
  mounts=$(hierarchies)
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs cgroups /sys/fs/cgroup
  while read -r path type options; do
    mkdir -p "$path"
    [ "$type" = cgroup ] || options=rw
    mount -t "$type" -o "$options" "$type" "$path"
  done <<<"$mounts"
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then # v2 hands controllers down only from an empty group
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/run/controllers
    cat /run/controllers >/sys/fs/cgroup/cgroup.subtree_control
  else
    mkdir /sys/fs/cgroup/memory
  fi
}

# kubelet sets these for the whole machine, unless they read as it wants.
mask_sysctls() {
  local setting
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
}

inside() {
  local work=$1 dir
  shift
  mount --bind "$work" "$work"
  mount -o remount,bind,ro /
  mount -t tmpfs run /run
  for dir in lib log; do
    mkdir -p "$work/var/$dir"
    mount --bind "$work/var/$dir" "/var/$dir"
  done
  private_dev
  private_cgroups
  mask_sysctls
  mount --make-rshared /
  mount --make-private /sys/fs/cgroup
  hostname node
  ip link set lo up
  mkdir /run/tmp
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  # This shell stays as PID 1, to reap orphans.
  HOME=$work TMPDIR=/run/tmp SANDBOX=$work "$@" &
  wait $!
}

case $1 in
--join) join_groups "${@:2}" ;;
--inside) inside "${@:2}" ;;
*)
  [ "$(id -u)" = 0 ] || { echo "missing: root, to make namespaces" >&2; exit 1; }
  outside "$@"
  ;;
esac
