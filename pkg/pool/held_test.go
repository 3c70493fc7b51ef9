package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAGrantsAdaptersGoByTodaysNames(t *testing.T) {
	// The pool had mlx5_0 and mlx5_1, with the keys k0 and k1.
	memory := settle(input(t, "", activeHost(2))).Memory
	first := grant.Adapter{Key: "k0", Name: "mlx5_0", Ports: []int{1}}
	second := grant.Adapter{Key: "k1", Name: "mlx5_1", Ports: []int{1}}
	swapped := hostWith(active("mlx5_1", named("mlx5_0")), active("mlx5_0", named("mlx5_1")))
	for _, c := range []struct {
		name          string
		host          rdma.Host
		granted, want []grant.Adapter
	}{
		{
			name: "nothing has changed", host: activeHost(2),
			granted: []grant.Adapter{first}, want: []grant.Adapter{first},
		},
		{
			name: "the names have swapped", host: swapped, granted: []grant.Adapter{first, second},
			want: []grant.Adapter{
				{Key: "k0", Name: "mlx5_1", Ports: []int{1}},
				{Key: "k1", Name: "mlx5_0", Ports: []int{1}},
			},
		},
		{
			name: "a lost adapter keeps its name", host: activeHost(1),
			granted: []grant.Adapter{first, second}, want: []grant.Adapter{first, second},
		},
		{
			name: "its key stands in for a name that another has taken", host: activeHost(1, withKey("new")),
			granted: []grant.Adapter{first}, want: []grant.Adapter{{Key: "k0", Name: "k0", Ports: []int{1}}},
		},
		{
			name: "a record without keys gets today's", host: swapped,
			granted: []grant.Adapter{{Name: "mlx5_0"}}, want: []grant.Adapter{{Key: "k1", Name: "mlx5_0"}},
		},
		{
			name: "a record without keys gets that of a lost member", host: activeHost(1),
			granted: []grant.Adapter{{Name: "mlx5_1"}, {Name: "mlx5_9"}},
			want:    []grant.Adapter{{Key: "k1", Name: "mlx5_1"}, {Name: "mlx5_9"}},
		},
		{
			name: "a record without names gets today's, or the keys", host: activeHost(1),
			granted: []grant.Adapter{{Key: "k0"}, {Key: "k1"}},
			want:    []grant.Adapter{{Key: "k0", Name: "mlx5_0"}, {Key: "k1", Name: "k1"}},
		},
	} {
		s := settleWith(memory, input(t, "", c.host))
		expect(t, c.name, s.AdaptersOf(grant.Record{Resource: "rdma/ib", Adapters: c.granted}), c.want)
	}
}

func TestAfterARebootAMemberWithAnAdaptersNameIsThatAdapter(t *testing.T) {
	memory := settle(input(t, "", activeHost(2))).Memory.AfterReboot()
	newAddress := hostWith(active("mlx5_0", withKey("new")), active("mlx5_1"))
	lost := grant.Adapter{Key: "k0", Name: "k0"}
	// The pool had two adapters. Each case follows the grant's mlx5_0, whose key was k0.
	for _, c := range []struct {
		name, keys, bootOfGrant string
		host                    rdma.Host
		want                    grant.Adapter
	}{
		{
			name: "a new PCI address", bootOfGrant: "first", host: newAddress,
			want: grant.Adapter{Key: "new", Name: "mlx5_0"},
		},
		{name: "not in the same boot", bootOfGrant: "next", host: newAddress, want: lost},
		{name: "not if the grant's boot is unknown", host: newAddress, want: lost},
		{
			name: "not if the pool is gone", keys: `"resourceName": "other"`, bootOfGrant: "first",
			host: newAddress, want: lost,
		},
		{
			name: "not while the pool waits for an adapter", bootOfGrant: "first",
			host: hostWith(active("mlx5_0", withKey("new"))), want: lost,
		},
		{
			name: "not a device outside the pool", bootOfGrant: "first", want: lost,
			host: hostWith(active("mlx5_0", withKey("new"), ofVendor("8086")), active("mlx5_1"), active("mlx5_2")),
		},
		{
			name: "not the grant's other adapter", bootOfGrant: "first", want: lost,
			host: hostWith(active("mlx5_1", named("mlx5_0")), active("mlx5_2")),
		},
	} {
		in := input(t, c.keys, c.host)
		in.BootID = "next"
		granted := grant.Record{
			Resource: "rdma/ib", Boot: c.bootOfGrant,
			Adapters: []grant.Adapter{{Key: "k0", Name: "mlx5_0"}, {Key: "k1", Name: "mlx5_1"}},
		}
		expect(t, c.name, settleWith(memory, in).AdaptersOf(granted)[0], c.want)
	}
}

func TestAHolderWithoutARecordIsKnownByItsSlots(t *testing.T) {
	memory := settle(input(t, perDevice, activeHost(3))).Memory
	s := settleWith(memory, input(t, perDevice, activeHost(2)))
	want := []grant.Adapter{{Key: "k0", Name: "mlx5_0"}, {Key: "k2", Name: "mlx5_2"}}
	expect(t, "a present and a lost adapter", s.AdaptersOfSlots("rdma/ib", []string{"k0-0", "k0-1", "k2-0"}), want)
	expect(t, "an adapter that was forgotten", s.AdaptersOfSlots("rdma/ib", []string{"k9-0"}), nil)
	expect(t, "a slot of the whole pool", s.AdaptersOfSlots("rdma/ib", []string{"0"}), Adapters(s.Pools[0].Members))
	expect(t, "another pool", s.AdaptersOfSlots("rdma/other", []string{"0"}), nil)
}

func TestANameThatTwoLostAdaptersHadTellsNoKey(t *testing.T) {
	lost := map[string]deviceMemory{"a": {Name: "mlx5_0"}, "b": {Name: "mlx5_0"}}
	s := Snapshot{Memory: Memory{Pools: map[string]poolMemory{"rdma/ib": {Devices: lost}}}}
	byName := []grant.Adapter{{Name: "mlx5_0"}}
	expect(t, "the adapters", s.AdaptersOf(grant.Record{Resource: "rdma/ib", Adapters: byName}), byName)
}

func draSnapshot(t *testing.T, keys string, host rdma.Host) *Snapshot {
	t.Helper()
	in := input(t, forDRA+keys, host)
	in.APIs = draBinary
	return settle(in)
}

// claimOf returns a claim with these requests. Each request is a list of shares.
func claimOf(requests ...[]grant.Share) grant.Claim {
	return grant.Claim{ID: grant.ClaimIDOf("uid"), Requests: requests}
}

func TestAClaimsVariablesListItsAdaptersByTodaysNames(t *testing.T) {
	renamed := hostWith(active("mlx5_0", named("rail0")), active("mlx5_1"))
	// The claim has one share, which had only mlx5_0.
	for _, c := range []struct {
		name, keys, edit string
		host             rdma.Host
		want             string
	}{
		{name: "nothing has changed", host: activeHost(1), want: "mlx5_0"},
		{name: "the whole pool has grown", host: activeHost(2), want: "mlx5_0"},
		{name: "the whole pool was replaced", host: hostWith(active("mlx5_1")), want: "mlx5_1"},
		{name: "its one adapter has a new name", keys: perDevice, host: renamed, want: "rail0"},
		{name: "its adapter is lost", host: hostWith(), want: "mlx5_0"},
		{name: "another has the name of its adapter", keys: perDevice, host: activeHost(1, withKey("new")), want: "k0"},
		{name: "its pool is gone", edit: `"resourceName": "other"`, host: renamed, want: "rail0"},
	} {
		p := draSnapshot(t, c.keys, activeHost(1)).Pools[0]
		claim := claimOf([]grant.Share{p.ShareOf(p.Members)})
		spec := draSnapshot(t, c.keys+c.edit, c.host).ClaimSpec(claim)
		expect(t, c.name, spec.Requests()[0]["RDMA_DEVICES_RDMA_IB"], c.want)
	}
}

func TestAClaimWithoutARecordIsRebuiltFromItsVariables(t *testing.T) {
	whole := draSnapshot(t, nccl, activeHost(2))
	wholeClaim := claimOf([]grant.Share{whole.Pools[0].ShareOf(whole.Pools[0].Members)})

	each := draSnapshot(t, perDevice+nccl, activeHost(3))
	shareOf := func(member int) grant.Share { return each.Pools[0].ShareOf(each.Pools[0].Members[member : member+1]) }
	twoRequests := claimOf([]grant.Share{shareOf(0), shareOf(2)}, []grant.Share{shareOf(1)})

	for _, c := range []struct {
		name   string
		claim  grant.Claim
		stored grant.ClaimSpec
		today  *Snapshot
		wantOK bool
	}{
		{name: "the whole pool", claim: wholeClaim, stored: whole.ClaimSpec(wholeClaim), today: whole, wantOK: true},
		{name: "single adapters", claim: twoRequests, stored: each.ClaimSpec(twoRequests), today: each, wantOK: true},
		{name: "an adapter is lost", stored: whole.ClaimSpec(wholeClaim), today: draSnapshot(t, nccl, activeHost(1))},
		{
			name: "the pool has other variables", stored: whole.ClaimSpec(wholeClaim),
			today: draSnapshot(t, "", activeHost(2)),
		},
		{name: "the pool is empty", stored: whole.ClaimSpec(wholeClaim), today: draSnapshot(t, nccl, hostWith())},
		{name: "the spec is empty", stored: grant.ClaimSpec{}, today: whole},
	} {
		t.Run(c.name, func(t *testing.T) {
			delete(c.stored, "record")
			got, ok := c.today.RebuildClaim(wholeClaim.ID, c.stored)
			expect(t, "it is rebuilt", ok, c.wantOK)
			if ok {
				expect(t, "the claim", got, grant.Claim{ID: c.claim.ID, Requests: c.claim.Requests, IsRebuilt: true})
			}
		})
	}
}
