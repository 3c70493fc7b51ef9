#!/bin/bash
# need.sh PACKAGE... makes sure of Debian packages. Root gets them installed, and anyone else their names.
set -euo pipefail
command -v dpkg-query >/dev/null || { echo "missing: Debian or Ubuntu, for the packages $*" >&2; exit 1; }
missing=()
for package; do
  [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0
[ "$(id -u)" = 0 ] || { echo "missing: run sudo apt-get install ${missing[*]}" >&2; exit 1; }
echo "Installing ${missing[*]}" >&2
# etcd-server and others would start as services of this machine.
export DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1
apt-get update -qq
apt-get install --yes -qq --no-install-recommends "${missing[@]}" >/dev/null
