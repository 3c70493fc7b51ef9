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

// A prober sends the ARP probes of RFC 5227. It uses the parent, since an ipvlan never hears the answer.
type prober struct {
	socket    int
	own       net.HardwareAddr
	broadcast unix.SockaddrLinklayer
}

func newProber(parent netlink.Link) (*prober, error) {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	p := &prober{socket, parent.Attrs().HardwareAddr, unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP)),
		Ifindex:  parent.Attrs().Index, Halen: 6, Addr: [8]byte{255, 255, 255, 255, 255, 255},
	}}
	if err := unix.Bind(socket, &p.broadcast); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *prober) close() { _ = unix.Close(p.socket) }

// ownerOf returns nil if no other machine has the address. Over a link that is down none can answer.
func (p *prober) ownerOf(address netip.Addr) (net.HardwareAddr, error) {
	const senderAt, senderAddressAt, size = 8, 14, 28
	request := []byte{0, unix.ARPHRD_ETHER, unix.ETH_P_IP >> 8, 0, 6, 4, 0, 1}
	probe := slices.Concat(request, p.own, make([]byte, 4+6), address.AsSlice())
	for range probes {
		if err := unix.Sendto(p.socket, probe, 0, &p.broadcast); errors.Is(err, unix.ENETDOWN) || errors.Is(err, unix.ENOBUFS) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for end := time.Now().Add(probeTime); time.Now().Before(end); {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.socket), Events: unix.POLLIN}}, max(0, int(time.Until(end).Milliseconds()))+1) // the read tells
			packet := make([]byte, size)
			n, _ := unix.Read(p.socket, packet)
			if sender := packet[senderAt:senderAddressAt]; n == size && bytes.HasPrefix(packet[senderAddressAt:], address.AsSlice()) && !bytes.Equal(sender, p.own) {
				return sender, nil
			}
		}
	}
	return nil, nil
}
