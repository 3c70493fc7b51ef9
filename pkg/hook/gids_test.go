package hook

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// newTables has two ports. The table of mlx5_1 has its default GIDs, and then these addresses on the link rdmapod4.
func newTables(t *testing.T, addresses ...string) gidTables {
	t.Helper()
	host := fakehost.New(t.TempDir())
	write := func(device string, addresses ...string) {
		for index, a := range addresses {
			host.Write(fmt.Sprintf("/sys/class/infiniband/%s/ports/1/gids/%d", device, index), a)
			host.Write(fmt.Sprintf("/sys/class/infiniband/%s/ports/1/gid_attrs/ndevs/%d", device, index), "rdmapod4")
		}
	}
	write("mlx5_0", "fe80::1", "::")
	write("mlx5_1", append([]string{"fe80::2", "fe80::2"}, addresses...)...)
	return gidTables{ports: []grant.Port{{Device: "mlx5_0", Number: 1}, {Device: "mlx5_1", Number: 1}}, root: host.Root}
}

func TestAGIDCountsOnAnyPortOfABond(t *testing.T) {
	tables := newTables(t, "::", "10.20.7.9")
	expect(t, "the pod's own", tables.has(address("10.20.7.9"), "rdmapod4", 4), true)
	expect(t, "one further down the table", tables.has(address("10.20.7.9"), "rdmapod4", 3), false)
	expect(t, "one of another link", tables.has(address("10.20.7.9"), "rdmapod5", 9), false)
	expect(t, "another address", tables.has(address("10.20.7.8"), "rdmapod4", 9), false)
	expect(t, "all addresses", tables.addresses(), []netip.Addr{address("fe80::1"), address("fe80::2"), address("fe80::2"), address("10.20.7.9")})
}

func TestTheHostIsToBlameOnlyIfItsOwnAddressesFillATable(t *testing.T) {
	ofHost := []netip.Addr{address("192.0.2.1"), address("192.0.2.2")}
	expectFailure(t, newTables(t, "192.0.2.1", "192.0.2.2").explainNoGID(ofHost), grant.GIDsOfHost, "take 4 of the 4 GIDs of mlx5_1 port 1")
	expectFailure(t, newTables(t, "10.20.7.9", "192.0.2.2").explainNoGID(ofHost), grant.NoGID, "take 3 of the 4 GIDs of mlx5_1 port 1")
	expectFailure(t, newTables(t, "192.0.2.1", "::").explainNoGID(ofHost), grant.NoGID, "lower rdmaHcaMax")
	gone := gidTables{ports: []grant.Port{{Device: "gone", Number: 1}}, root: t.TempDir()}
	expectFailure(t, gone.explainNoGID(ofHost), grant.NoGID, "")
}
