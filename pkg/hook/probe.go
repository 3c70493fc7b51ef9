package hook

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// An address counts as free after this many probes, each with this time for an answer.
const (
	probes    = 2
	probeTime = 40 * time.Millisecond
)

// The layout of an ARP packet for IPv4 on Ethernet.
const (
	senderAt        = 8
	senderAddressAt = 14
	arpSize         = 28
)

// A prober sends the ARP probes of RFC 5227. It uses the parent, since an ipvlan never hears the answer.
type prober struct {
	socket    int
	own       net.HardwareAddr
	broadcast unix.SockaddrLinklayer
}

// newProber opens a socket on a link of the thread's namespace. The socket stays in that namespace.
func newProber(parentIndex int) (*prober, error) {
	parent, err := netlink.LinkByIndex(parentIndex)
	if err != nil {
		return nil, err
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	p := &prober{socket: socket, own: parent.Attrs().HardwareAddr, broadcast: unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP)),
		Ifindex:  parentIndex, Halen: 6, Addr: [8]byte{255, 255, 255, 255, 255, 255},
	}}
	if err := unix.Bind(socket, &p.broadcast); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *prober) close() { _ = unix.Close(p.socket) }

// ownerOf returns nil if no other machine has the address.
func (p *prober) ownerOf(address netip.Addr) (net.HardwareAddr, error) {
	header := []byte{0, unix.ARPHRD_ETHER, unix.ETH_P_IP >> 8, 0, 6, 4, 0, 1} // the last is 1 for a request
	noSenderAddress, noTarget := make([]byte, 4), make([]byte, 6)
	probe := slices.Concat(header, p.own, noSenderAddress, noTarget, address.AsSlice())
	for range probes {
		err := unix.Sendto(p.socket, probe, 0, &p.broadcast)
		if errors.Is(err, unix.ENETDOWN) || errors.Is(err, unix.ENOBUFS) {
			return nil, nil // over a link that is down, no machine can answer
		}
		if err != nil {
			return nil, err
		}
		if owner := p.awaitAnswer(address); owner != nil {
			return owner, nil
		}
	}
	return nil, nil
}

// awaitAnswer returns the first other machine that sends ARP from the address, or nil after probeTime.
func (p *prober) awaitAnswer(address netip.Addr) net.HardwareAddr {
	for end := time.Now().Add(probeTime); time.Now().Before(end); {
		milliseconds := max(0, int(time.Until(end).Milliseconds())) + 1
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.socket), Events: unix.POLLIN}}, milliseconds) // the read tells what has come
		packet := make([]byte, arpSize)
		n, _ := unix.Read(p.socket, packet)
		sender := packet[senderAt:senderAddressAt]
		isFromAddress := n == arpSize && bytes.HasPrefix(packet[senderAddressAt:], address.AsSlice())
		if isFromAddress && !bytes.Equal(sender, p.own) {
			return sender
		}
	}
	return nil
}
