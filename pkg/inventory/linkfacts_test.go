package inventory

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestTheKernelTellsTheAddressesAndMacvlansOfEthernetNetdevs(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		addressed := rig.AddRaisedLink(t, rig.Veth("eth0"))
		rig.AddAddress(t, addressed, "192.0.2.1/24")
		rig.AddRaisedLink(t, macvlan("child0", addressed))
		bare := rig.AddRaisedLink(t, rig.Veth("eth1"))
		rig.AddRaisedLink(t, macvlan("child1", bare))
		ipoib := rig.AddRaisedLink(t, rig.Veth("ib0"))
		rig.AddAddress(t, ipoib, "198.51.100.1/24")
		netdevs := []rdma.Netdev{
			{Name: "gone", Index: 999},
			netdevOf(addressed, rdma.Own),
			netdevOf(bare, rdma.Own),
			netdevOf(ipoib, rdma.Own),
		}
		netdevs[3].LinkLayer = rdma.InfiniBand

		want := map[int]linkFacts{
			999:                     {},
			addressed.Attrs().Index: {addresses: LinkAddresses{Permanent: prefixes("192.0.2.1/24")}, mayHaveMacvlans: true},
			bare.Attrs().Index:      {},
			ipoib.Attrs().Index:     {ipoibAddresses: prefixes("198.51.100.1/24")},
		}
		if got, isComplete := newTree("/").linkFacts(netdevs, nil); !reflect.DeepEqual(got, want) || !isComplete {
			t.Errorf("got %+v and %t, want %+v", got, isComplete, want)
		}
	})
}

func TestWhileNetlinkFailsTheLastAnswerStands(t *testing.T) {
	older, newer := linkFacts{altNames: []string{"older"}}, linkFacts{altNames: []string{"newer"}}
	before := map[int]linkFacts{1: older}
	for _, c := range []struct {
		name         string
		last, want   map[int]linkFacts
		err          error
		wantComplete bool
	}{
		{name: "an answer", last: before, want: map[int]linkFacts{1: newer}, wantComplete: true},
		{name: "a failure", last: before, err: unix.ENOBUFS, want: before},
		{name: "a failure with no earlier answer", err: unix.ENOBUFS, want: map[int]linkFacts{}},
		{name: "a rename since sysfs was read", last: before, err: ErrNoLink, want: before, wantComplete: true},
		{name: "a link outside our network", err: ErrNoLink, want: map[int]linkFacts{1: {}}, wantComplete: true},
	} {
		read := func(rdma.Netdev) (linkFacts, error) { return newer, c.err }
		got, isComplete := readLinks([]rdma.Netdev{{Index: 1}}, c.last, read)
		if !reflect.DeepEqual(got, c.want) || isComplete != c.wantComplete {
			t.Errorf("%s: got %+v and %t", c.name, got, isComplete)
		}
	}
}

func TestAFailureOfNetlinkLeavesItsFactsUnknownUntilAPollHasTriedAgain(t *testing.T) {
	for failure, isUnknown := range map[string]func(rdma.Host) bool{
		`"pendingNetdevs": ["eth0"]`: func(host rdma.Host) bool { return host.Devices[0].Netdevs[0].Pending },
		`"routesUnknown": true`:      func(host rdma.Host) bool { return host.RoutesUnknown },
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
			h.Write(factsFile, `{"version": 1, `+failure+`}`)
			s := newScanner(newTree(h.Root), nil)
			host := rescan(t, s)
			expectEqual(t, failure+": unknown", isUnknown(host), true)
			expectEqual(t, failure+": a scan is due", s.poll(t.Context(), host, Plan{}), true)
			recorded, err := json.Marshal(factsOf(host))
			rig.Must(t, err)
			expectEqual(t, failure+": a snapshot says so", strings.Contains(string(recorded), strings.ReplaceAll(failure, " ", "")), true)

			h.Write(factsFile, `{"version": 1}`)
			host = rescan(t, s)
			expectEqual(t, failure+": unknown after an answer", isUnknown(host), false)
			expectEqual(t, failure+": a scan is due after an answer", s.poll(t.Context(), host, Plan{}), false)
		})
	}
}

func TestTheNetdevOfADeviceThatAnswersLateIsAskedAbout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.Adapter{Name: "rxe0", Ports: fakehost.RoCE("eth0")})
		h.Write(factsFile, `{"version": 1, "subnets": {"eth0": ["192.0.2.0/24"]}}`)
		s, spy := spiedScanner(h)
		release := spy.block(t, h.NetdevDir("eth0")+"/address")
		s.track([]entry{{dir: h.Dir("rxe0")}})
		s.devices[h.Dir("rxe0")].set(entry{name: "rxe0", dir: h.Dir("rxe0")}.unidentified()) // so that it is not skipped
		rescan(t, s)
		release()
		expectEqual(t, "pending at first", hostOf(t, s).Devices[0].Netdevs[0].Pending, true)
		s.catchUp(t.Context())
		expectEqual(t, "the addresses", hostOf(t, s).Devices[0].Netdevs[0].Addresses, prefixes("192.0.2.0/24"))
	})
}

func TestASnapshotTellsTheLinkFactsThatItRecorded(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.Write(factsFile, `{"version": 1, "altNames": {"eth0": ["enp59s0"]},
		"subnets": {"eth0": ["192.0.2.0/24"]}, "leasedSubnets": {"eth0": ["198.51.100.0/24"]}, "macvlanParents": ["eth0"]}`)
	n := scan(t, h.Root).Devices[0].Netdevs[0]
	expectEqual(t, "the alternative names", n.AltNames, []string{"enp59s0"})
	expectEqual(t, "the addresses", n.Addresses, prefixes("192.0.2.0/24"))
	expectEqual(t, "the leases", n.Leases, prefixes("198.51.100.0/24"))
	expectEqual(t, "the recorded leases", factsOf(scan(t, h.Root)).LeasedSubnets["eth0"], n.Leases)
	expectEqual(t, "it has macvlans", n.MayHaveMacvlans, true)
}
