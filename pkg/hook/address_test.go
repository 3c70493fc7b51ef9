package hook

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A wire stands in for the kernel and the rail, with the block 10.20.7.4/30. It must be used under [synctest.Test].
type wire struct {
	start time.Time
	// siblings and machines have addresses of the block, and the GID table is full, until freeAfter.
	siblings, machines []netip.Addr
	isTableFull        bool
	freeAfter          time.Duration
	// hidesSiblings is as with MLNX_OFED. gidDelay is how long the kernel takes to add a GID.
	hidesSiblings bool
	gidDelay      time.Duration
	gidIndex      int

	probes int
	// own is the interface's address. gidAt is when that gets its GID, or zero for never.
	own   netip.Addr
	gidAt time.Time
}

var wholeBlock = []netip.Addr{address("10.20.7.4"), address("10.20.7.5"), address("10.20.7.6"), address("10.20.7.7")}

func (w *wire) isFree() bool { return w.freeAfter > 0 && time.Since(w.start) >= w.freeAfter }

func (w *wire) search(former netip.Addr) addressSearch {
	w.start = time.Now()
	return addressSearch{
		block:  prefix("10.20.7.4/30"),
		former: former,
		ownerOf: func(a netip.Addr) (net.HardwareAddr, error) {
			w.probes++
			time.Sleep(blockProbes * answerTime)
			if slices.Contains(w.machines, a) && !w.isFree() {
				return net.HardwareAddr{2, 0, 0, 0, 0, 1}, nil
			}
			return nil, nil
		},
		inUse: func() []netip.Addr {
			if w.hidesSiblings || w.isFree() {
				return nil
			}
			return w.siblings
		},
		add: func(a netip.Addr) error {
			if slices.Contains(w.siblings, a) && !w.isFree() {
				return errTaken
			}
			w.own, w.gidAt = a, time.Now().Add(w.gidDelay)
			if w.isTableFull && !w.isFree() {
				w.gidAt = time.Time{}
			}
			return nil
		},
		remove: func(netip.Addr) error { w.own = netip.Addr{}; return nil },
		hasGID: func(a netip.Addr, entries int) bool {
			isAdded := !w.gidAt.IsZero() && !time.Now().Before(w.gidAt)
			return a == w.own && isAdded && w.gidIndex < entries
		},
	}
}

func TestTheSearchFindsAFreeAddress(t *testing.T) {
	for _, c := range []struct {
		name         string
		wire         wire
		former, want string
		wantProbes   int
		wantWithin   time.Duration
	}{
		{name: "the former address is free", former: "10.20.7.6", want: "10.20.7.6", wantProbes: 1, wantWithin: 80 * time.Millisecond},
		{name: "another machine has it", wire: wire{machines: wholeBlock[2:]}, former: "10.20.7.6", want: "10.20.7.4", wantProbes: 3, wantWithin: time.Second},
		{name: "other pods have all but one", wire: wire{siblings: wholeBlock[:3]}, former: "10.20.7.4", want: "10.20.7.7", wantProbes: 2, wantWithin: time.Second},
		{
			name: "the driver hides those pods", wire: wire{siblings: wholeBlock[:3], hidesSiblings: true},
			former: "10.20.7.4", want: "10.20.7.7", wantProbes: 4, wantWithin: time.Second,
		},
		{name: "the GID is the last of 1,024", wire: wire{gidIndex: 1023}, former: "10.20.7.5", want: "10.20.7.5", wantProbes: 1, wantWithin: 140 * time.Millisecond},
		{name: "the GID takes a while", wire: wire{gidDelay: 900 * time.Millisecond}, former: "10.20.7.5", want: "10.20.7.5", wantProbes: 1, wantWithin: time.Second},
		{name: "the GID takes very long", wire: wire{gidDelay: 3 * time.Second}, former: "10.20.7.5", want: "10.20.7.5", wantProbes: 3, wantWithin: 7 * time.Second},
		{
			name: "the pod before it ends after 5 s", wire: wire{siblings: wholeBlock, freeAfter: 5 * time.Second},
			former: "10.20.7.5", want: "10.20.7.5", wantProbes: 10, wantWithin: 6 * time.Second,
		},
		{
			name: "a GID comes free after 12 s", wire: wire{isTableFull: true, freeAfter: 12 * time.Second},
			former: "10.20.7.5", want: "10.20.7.5", wantProbes: 6, wantWithin: 16 * time.Second,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			found, err := c.wire.search(address(c.former)).run(time.Now().Add(patience))
			rig.Must(t, err)
			expect(t, c.name+": the result", found, address(c.want))
			expect(t, c.name+": the address", c.wire.own, address(c.want))
			expect(t, c.name+": the probes", c.wire.probes, c.wantProbes)
			if took := time.Since(c.wire.start); took > c.wantWithin {
				t.Errorf("%s: it takes %v on the test's clock", c.name, took)
			}
		})
	}
}

func TestTheSearchEndsAtItsDeadline(t *testing.T) {
	const runtimesTimeout = 30 * time.Second
	run := func(w wire) (err error) {
		synctest.Test(t, func(t *testing.T) {
			_, err = w.search(wholeBlock[0]).run(time.Now().Add(patience))
			if took := time.Since(w.start); took < patience-time.Second || took > runtimesTimeout-5*time.Second {
				t.Errorf("it gives up after %v on the test's clock", took)
			}
			expect(t, "the interface keeps an address", w.own.IsValid(), false)
		})
		return err
	}
	expectFailure(t, run(wire{siblings: wholeBlock}), grant.NoAddress, "the block 10.20.7.4/30 has no free address: ")
	expectFailure(t, run(wire{machines: wholeBlock}), grant.NoAddress, "has no free address, and another machine (02:00:00:00:00:01) uses 10.20.7.")
	expect(t, "with a full table", errors.Is(run(wire{isTableFull: true}), errNoGID), true)
}

func TestALargeBlockIsNotSearchedPastTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w wire
		s := w.search(netip.Addr{})
		s.block, s.add = prefix("10.20.0.0/16"), func(netip.Addr) error { return errTaken }
		_, err := s.run(time.Now().Add(time.Second))
		expectFailure(t, err, grant.NoAddress, "")
		expect(t, "the probes", w.probes, 13)
	})
}

func TestAnErrorOfTheKernelEndsTheSearchAtOnce(t *testing.T) {
	refusal := errors.New("refused")
	for name, plant := range map[string]func(*addressSearch){
		"probe":  func(s *addressSearch) { s.ownerOf = func(netip.Addr) (net.HardwareAddr, error) { return nil, refusal } },
		"add":    func(s *addressSearch) { s.add = func(netip.Addr) error { return refusal } },
		"remove": func(s *addressSearch) { s.remove = func(netip.Addr) error { return refusal } },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := wire{isTableFull: true}
			s := w.search(netip.Addr{})
			plant(&s)
			if _, err := s.run(time.Now().Add(patience)); !errors.Is(err, refusal) || w.probes > 1 {
				t.Errorf("%s: it gives %v after %d probes", name, err, w.probes)
			}
		})
	}
}

func TestPodsThatStartTogetherBeginAtDifferentAddresses(t *testing.T) {
	starts := map[netip.Addr]bool{}
	for range 200 { // the chance to miss one of four is 10^-24
		candidates := slices.Collect(addressSearch{block: prefix("10.20.7.4/30")}.candidates)
		starts[candidates[0]] = true
		expect(t, "the candidates", slices.SortedFunc(slices.Values(candidates), netip.Addr.Compare), wholeBlock)
	}
	expect(t, "the first addresses", len(starts), 4)
}

func TestASharedRangeIsSearchedInAnyOrder(t *testing.T) {
	seconds := map[netip.Addr]bool{}
	for range 200 {
		candidates := slices.Collect(addressSearch{block: prefix("10.20.7.4/30"), mayCollide: true, former: wholeBlock[0]}.candidates)
		seconds[candidates[1]] = true
		expect(t, "the candidates", slices.SortedFunc(slices.Values(candidates), netip.Addr.Compare), wholeBlock)
	}
	expect(t, "the addresses that come second", len(seconds), 2)

	whole := prefix("fd02:1::/64")
	one, other := slices.Collect(addressSearch{block: whole}.candidates), slices.Collect(addressSearch{block: whole}.candidates)
	expect(t, "an IPv6 address is outside its prefix", slices.ContainsFunc(one, func(a netip.Addr) bool { return !whole.Contains(a) }), false)
	expect(t, "two searches meet", slices.Contains(one, other[0]), false)
}

func TestTheSearchLeavesOutReservedAddressesAndDuplicates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w wire
		s := w.search(wholeBlock[0])
		add, duplicates := s.add, wholeBlock[2:3]
		s.reserved, s.mayCollide = wholeBlock[:2], true
		s.add = func(a netip.Addr) error {
			if slices.Contains(duplicates, a) {
				return errDuplicate
			}
			return add(a)
		}
		found, err := s.run(time.Now().Add(patience))
		rig.Must(t, err)
		expect(t, "the address", found, wholeBlock[3])

		duplicates = wholeBlock
		_, err = s.run(time.Now().Add(patience))
		expectFailure(t, err, grant.NoAddress, "the range 10.20.7.4/30 has no free address, and another machine uses 10.20.7.")
	})
}
