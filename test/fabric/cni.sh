#!/bin/sh
# A CNI plugin for the nodes of the tests. Like Cilium, it makes a pod's eth0 on the host, and then moves it into the pod.
# So eth0 has a higher index than the kernel would give to the next link that is made in the pod.
set -eu
answer=$(/usr/lib/cni/host-local)
if [ "$CNI_COMMAND" != ADD ]; then
  echo "$answer"
  exit
fi

address=$(echo "$answer" | sed -n 's|.*"address": "\(.*\)/.*|\1|p')
gateway=${address%.*}.1 number=${address##*.}
ip -batch - <<END
link add name new$number index $((1000 + number)) type veth peer name pod$number
link set pod$number up
link set new$number netns $CNI_NETNS name eth0 up
address add $gateway/32 dev pod$number
route add $address dev pod$number
END
nsenter --net="$CNI_NETNS" ip -batch - <<END
address add $address/32 dev eth0
route add default via $gateway dev eth0 onlink
END
echo "{\"cniVersion\": \"0.4.0\", \"interfaces\": [{\"name\": \"eth0\", \"sandbox\": \"$CNI_NETNS\"}],
  \"ips\": [{\"version\": \"4\", \"interface\": 0, \"address\": \"$address/32\"}]}"
