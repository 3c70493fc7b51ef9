package hook

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// retryInterval is the pause before a block with no free address is searched again.
	retryInterval = 500 * time.Millisecond
	// gidPollInterval is the pause between two looks for a GID. firstGIDTime is how long the first wait for one lasts.
	gidPollInterval = 10 * time.Millisecond
	firstGIDTime    = time.Second
	longestGIDTime  = 4 * time.Second
	// The first look for a GID reads this many entries of the table, and the later ones up to that many.
	fewestEntries, mostEntries = 16, 4096
)

var (
	errTaken     = errors.New("another pod on this parent has the address")
	errDuplicate = errors.New("another machine has the address")
	errNoGID     = errors.New("the address has got no GID")
)

// An addressSearch finds an address of a block for one interface. Its functions reach the kernel and the wire.
type addressSearch struct {
	block netip.Prefix
	// mayCollide tells that other nodes may give out the same addresses.
	mayCollide bool
	// reserved are never tried.
	reserved []netip.Addr
	// former is tried first, unless it is zero.
	former netip.Addr

	// ownerOf returns the hardware address of another machine that has an address, or nil.
	ownerOf func(netip.Addr) (net.HardwareAddr, error)
	// inUse returns addresses that other pods of this host have. It is slow, and may lack some.
	inUse func() []netip.Addr
	// add gives the interface an address, or returns errTaken or errDuplicate. remove takes the address away again.
	add, remove func(netip.Addr) error
	// hasGID looks at so many entries from the start of the GID table.
	hasGID func(address netip.Addr, entries int) bool
}

// run returns the interface's address once that has a GID. It waits until the deadline for one to come
// free, since a pod keeps its address and its GID for some seconds after kubelet has freed its slot.
func (s addressSearch) run(deadline time.Time) (netip.Addr, error) {
	gidTime := firstGIDTime
	for {
		address, err := s.addFreeAddress(deadline)
		known, isKnown := errors.AsType[*failure](err)
		isBlockFull := isKnown && known.cause == grant.NoAddress
		if isBlockFull && time.Until(deadline) > retryInterval {
			time.Sleep(retryInterval)
			continue
		}
		if err != nil {
			return netip.Addr{}, err
		}
		if s.awaitGID(address, gidTime) {
			return address, nil
		}

		// The kernel tries to add a GID only when it gets the address. So the next try adds the address again.
		if err := s.remove(address); err != nil {
			return netip.Addr{}, err
		}
		if time.Until(deadline) <= retryInterval {
			return netip.Addr{}, errNoGID
		}
		s.former, gidTime = address, min(2*gidTime, longestGIDTime)
	}
}

// addFreeAddress tries each address of the block once.
func (s addressSearch) addFreeAddress(deadline time.Time) (netip.Addr, error) {
	var inUse []netip.Addr
	elsewhere := ""
	for address := range s.candidates {
		if slices.Contains(s.reserved, address) || slices.Contains(inUse, address) {
			continue
		}
		owner, err := s.ownerOf(address)
		if err != nil {
			return address, fmt.Errorf("probe for %s: %w", address, err)
		}
		if owner == nil {
			err = s.add(address)
		}
		switch {
		case owner != nil:
			elsewhere = fmt.Sprintf(", and another machine (%s) uses %s", owner, address)
		case errors.Is(err, errDuplicate):
			elsewhere = fmt.Sprintf(", and another machine uses %s", address)
		case errors.Is(err, errTaken):
			inUse = s.inUse() // each probe takes time, so leave the other pods' addresses out from now on
		default:
			return address, err
		}
		if time.Now().After(deadline) {
			break
		}
	}
	if s.mayCollide {
		return netip.Addr{}, &failure{
			cause: grant.NoAddress,
			fact:  fmt.Sprintf("the range %s has no free address%s", s.block, elsewhere),
			fix:   "take a larger podRange, since it must hold the pods of all nodes in that subnet",
		}
	}
	return netip.Addr{}, &failure{
		cause: grant.NoAddress,
		fact:  fmt.Sprintf("the block %s has no free address%s", s.block, elsewhere),
		fix:   "check that no other machine has the parent's address, or an address in that block",
	}
}

// candidates yields each address of the block once, and only some of a huge one. Unless there is
// a former address, it begins at a random one, so that pods which start together seldom try the same.
func (s addressSearch) candidates(yield func(netip.Addr) bool) {
	const mostCandidates = 1 << 16
	size := uint32(min(rdma.SizeOf(s.block), mostCandidates))
	first := cmp.Or(s.former, randomAddressIn(s.block))
	step := uint32(1)
	if s.mayCollide { // two nodes that both gave an address up must not meet again at the next
		step = rand.Uint32() | 1 // the size is a power of two, so an odd step reaches each address once
	}
	for i := range size {
		bytes := first.AsSlice()
		last := bytes[len(bytes)-4:]
		number := binary.BigEndian.Uint32(last)
		binary.BigEndian.PutUint32(last, number-number%size+(number+i*step)%size)
		if address, _ := netip.AddrFromSlice(bytes); !yield(address) {
			return
		}
	}
}

func randomAddressIn(subnet netip.Prefix) netip.Addr {
	bytes := subnet.Addr().AsSlice()
	for i := range bytes {
		bytes[i] = byte(rand.Uint32())
	}
	random, _ := netip.AddrFromSlice(bytes)
	return rdma.WithLastBits(subnet, random)
}

// awaitGID reports whether an address gets its GID in time. The kernel adds it a moment after the address, in the
// first free entry of the table. To read a whole table is slow, so each look goes twice as far as the one before.
func (s addressSearch) awaitGID(address netip.Addr, gidTime time.Duration) bool {
	end := time.Now().Add(gidTime)
	for entries := fewestEntries; !s.hasGID(address, entries); entries = min(2*entries, mostEntries) {
		if entries == mostEntries && time.Now().After(end) {
			return false
		}
		time.Sleep(gidPollInterval)
	}
	return true
}
