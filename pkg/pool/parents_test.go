package pool

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestEachRoCEAdapterNeedsAParent(t *testing.T) {
	c := parse(t, ib(perDevice+`"memlock": "1Ki", "networks": [{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}]`))
	build := func(memory Memory, change func(*rdma.Netdev)) *Snapshot {
		h := host("AA") // the second is InfiniBand, and needs none
		vlan := rdma.Netdev{Name: "eth0.7", Role: rdma.Upper, Port: 1, Addresses: []netip.Prefix{netip.MustParsePrefix("192.168.20.7/24")}}
		change(&vlan)
		h.Devices[0].Ports[0].LinkLayer, h.Devices[0].Netdevs = rdma.Ethernet, []rdma.Netdev{{Name: "eth0", Role: rdma.Own, Port: 1}, vlan}
		return Build(nil, Input{Config: c, Host: h, Memory: memory, APIs: map[config.API]string{config.DevicePlugin: ""}}, time.Now())
	}
	address := func(text string) func(*rdma.Netdev) {
		return func(n *rdma.Netdev) { n.Addresses[0] = netip.MustParsePrefix(text) }
	}
	sound := build(Memory{}, func(*rdma.Netdev) {})
	for id, want := range map[string]string{
		"k1-0": `rdma_ib:memlock:1024 {"memlock":1024}`,
		"k0-0": `rdma_ib:memlock:1024 {"memlock":1024}rdma_ib:network:192.168.20.0-24:10.20.0.0-16:1:k0 ` +
			`{"rail":{"Host":"192.168.20.0/24","Pod":"10.20.0.0/16","key":"k0","port":1,"device":"mlx5_0","parent":"eth0.7"}}`,
	} {
		granted, err := sound.Pools[0].Allocate([]string{id})
		var got string
		for _, name := range granted.HookNames {
			hook, _ := grant.ParseHook(name)
			resource := hook.Resource
			text, _ := json.Marshal(hook.Task(sound.Host))
			if got += strings.TrimPrefix(name, grant.HookKind+"=") + " " + string(text); resource != "rdma/ib" {
				t.Errorf("%s belongs to %q", name, resource)
			}
		}
		if got != want || err != nil {
			t.Errorf("%s gives %s, %v", id, got, err)
		}
	}
	for want, change := range map[string]func(*rdma.Netdev){
		"with the same prefix length":    address("192.168.20.7/25"),
		"eth0.7 has macvlan children":    func(n *rdma.Netdev) { n.HasMacvlans = true },
		"from the block of 192.168.20.7": address("192.168.20.8/24"),
	} {
		if p := build(sound.Memory, change).Pools[0]; len(p.DeviceProblems) != 1 || !strings.Contains(fmt.Sprint(p.DeviceProblems), want) || len(p.Definitions()) != 3 {
			t.Errorf("got %v and %d CDI names, want %q and all 3", p.DeviceProblems, len(p.Definitions()), want)
		}
	}
	if troubles := build(sound.Memory.Accepting(sound.Host), address("192.168.20.8/24")).Pools[0].DeviceProblems; len(troubles) > 0 {
		t.Errorf("after SIGHUP there is still %v", troubles)
	}
}
