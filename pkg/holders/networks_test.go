package holders

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

var (
	network       = rdma.Network{Host: netip.MustParsePrefix("192.168.20.0/24"), Pod: netip.MustParsePrefix("10.20.0.0/16")}
	interfaceName = grant.Hook{Resource: "rdma/ib", Network: network, Port: 1, Key: "a"}.Name()
)

func TestAnAddressKnowsItsParentIfTheHookHasMadeItsInterface(t *testing.T) {
	f := newFixture(t)
	f.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0", Ports: fakehost.RoCE("eth0")})
	host, err := inventory.Scan(f.Root, nil)
	rig.Must(t, err)
	f.SetGID("mlx5_0", 2, "192.168.20.7", "eth0")
	f.SetGID("mlx5_0", 4, "10.20.7.9", grant.InterfaceName(host.Devices[0].Netdevs[0].Index))
	parents := map[string]string{}
	for _, a := range f.finder.Addresses(host) {
		parents[a.String()] = a.Parent.Name
	}
	if parent, isListed := parents["192.168.20.7"]; !isListed || parent != "" || parents["10.20.7.9"] != "eth0" {
		t.Errorf("got %v", parents)
	}
}

func TestTheHostsOwnAddressIsNoPods(t *testing.T) {
	f := newFixture(t)
	f.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0", Ports: fakehost.RoCE("eth0")})
	host, err := inventory.Scan(f.Root, nil)
	rig.Must(t, err)
	host.Devices[0].Netdevs[0].Addresses = []netip.Prefix{netip.MustParsePrefix("10.20.0.5/24")}
	f.SetGID("mlx5_0", 2, "10.20.0.5", "eth0")
	if addresses := f.finder.Addresses(host); addresses.HasAnyOn(network) {
		t.Errorf("got %v", addresses)
	}
}

func TestOnlyAnInterfaceOfTheHookShowsAPodInAnAdaptersOwnSubnet(t *testing.T) {
	f := newFixture(t)
	f.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0", Ports: fakehost.RoCE("eth0")})
	host, err := inventory.Scan(f.Root, nil)
	rig.Must(t, err)
	ipv6 := rdma.Network{Host: netip.MustParsePrefix("fd02::/16")}
	f.SetGID("mlx5_0", 2, "fd02::7", "eth0") // as an address that is deprecated
	f.SetGID("mlx5_0", 4, "fd02::8", "net1")
	if addresses := f.finder.Addresses(host); addresses.HasAnyOn(ipv6) || len(addresses) != 2 {
		t.Errorf("got %v, want only the two GIDs of net1", addresses)
	}
	f.SetGID("mlx5_0", 6, "fd02::9", grant.InterfaceName(host.Devices[0].Netdevs[0].Index))
	if addresses := f.finder.Addresses(host); !addresses.HasAnyOn(ipv6) || addresses.HasAnyOn(network) {
		t.Errorf("got %v", addresses)
	}
	if pods := f.finder.PodAddresses(host); len(pods.Visible) != 4 || fmt.Sprint(pods.Foreign) != "[fd02::8 fd02::8]" {
		t.Errorf("the pools get %+v", pods)
	}
}

func TestANetworkIsInUseAsSoonAsKubeletListsItsPod(t *testing.T) {
	f := newFixture(t)
	record := recordOf("a")
	record.HookNames = []string{interfaceName}
	f.writeCheckpoint(entry{container: "main", ids: map[int][]string{0: {"0"}}, record: record})
	f.serve(podWithSlots("job", "0"))
	f.finder.running.readAt = time.Now() // a scrape has just had an answer without the pod
	if got := f.finder.NetworksInUse(nil); !slices.Equal(got, []rdma.Network{network}) {
		t.Errorf("got %v", got)
	}
}

func TestANetworkIsInUseOnlyIfKubeletOrAGIDConfirmsItsHolder(t *testing.T) {
	for name, c := range map[string]struct {
		isRunning bool
		address   string
		isInUse   bool
	}{
		"only the checkpoint has it": {address: "10.30.7.9"},
		"kubelet lists its pod":      {isRunning: true, address: "10.30.7.9", isInUse: true},
		"a GID is in its subnet":     {address: "10.20.7.9", isInUse: true},
		"both":                       {isRunning: true, address: "10.20.7.9", isInUse: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			record := recordOf("a")
			record.HookNames = []string{memlockName}
			for _, key := range []string{"a", "b"} {
				record.HookNames = append(record.HookNames, grant.Hook{Resource: "rdma/ib", Network: network, Port: 1, Key: key}.Name())
			}
			f.writeCheckpoint(entry{container: "main", ids: map[int][]string{0: {"0"}}, record: record})
			if c.isRunning {
				f.serve(podWithSlots("job", "0"))
			}
			var want []rdma.Network
			if c.isInUse {
				want = []rdma.Network{network}
			}
			if got := f.finder.NetworksInUse(Addresses{{Addr: netip.MustParseAddr(c.address)}}); !slices.Equal(got, want) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestANetworkStaysInUseWhileKubeletDoesNotAnswer(t *testing.T) {
	f := newFixture(t)
	record := recordOf("a")
	record.HookNames = []string{interfaceName}
	f.writeCheckpoint(entry{container: "main", ids: map[int][]string{0: {"0"}}, record: record})
	f.serve(podWithSlots("job", "0"))
	f.finder.NetworksInUse(nil)

	f.mu.Lock()
	f.listErr = status.Error(codes.Unavailable, "")
	f.mu.Unlock()
	if _, err := f.askAgain(); err == nil {
		t.Fatal("kubelet still answers")
	}
	if got := f.finder.NetworksInUse(nil); !slices.Equal(got, []rdma.Network{network}) {
		t.Errorf("got %v", got)
	}
}

func TestKubeletTellsTheNetworksOfAClaimWithoutItsOwnRecord(t *testing.T) {
	for name, spec := range map[string]grant.ClaimSpec{
		"it has no record":      {"0": {"RDMA_DEVICES_RDMA_IB": "mlx5_a"}},
		"its record is rebuilt": specOf(true, recordOf("a")),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.writeClaim(spec)
			f.serve(podWithClaim([]string{someClaim.Name("0"), poolName + ":a", interfaceName}))
			if got := f.finder.NetworksInUse(nil); !slices.Equal(got, []rdma.Network{network}) {
				t.Errorf("got %v", got)
			}
		})
	}
}
