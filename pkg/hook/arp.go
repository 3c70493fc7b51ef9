package hook

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/mdlayher/arp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// answerTime is how long each ARP request waits for its answer.
const answerTime = 40 * time.Millisecond

// An arpSocket sends and receives ARP on one link. The library's own client cannot send the probes of RFC 5227, which have no source address.
type arpSocket struct {
	socket    int
	own       net.HardwareAddr
	broadcast unix.SockaddrLinklayer
}

// openARP opens a socket on a link of the thread's namespace. The socket stays in that namespace.
func openARP(linkIndex int) (*arpSocket, error) {
	l, err := netlink.LinkByIndex(linkIndex)
	if err != nil {
		return nil, err
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	s := &arpSocket{socket: socket, own: l.Attrs().HardwareAddr, broadcast: unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP)),
		Ifindex:  linkIndex, Halen: 6, Addr: [8]byte{255, 255, 255, 255, 255, 255},
	}}
	if err := unix.Bind(socket, &s.broadcast); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *arpSocket) close() { _ = unix.Close(s.socket) }

// request sends one request. A link that is down loses it, as a wire can.
func (s *arpSocket) request(from, target netip.Addr) error {
	packet, err := arp.NewPacket(arp.OperationRequest, s.own, from, make(net.HardwareAddr, len(s.own)), target)
	if err != nil {
		return err
	}
	data, err := packet.MarshalBinary()
	if err != nil {
		return err
	}
	err = unix.Sendto(s.socket, data, 0, &s.broadcast)
	if errors.Is(err, unix.ENETDOWN) || errors.Is(err, unix.ENOBUFS) {
		return nil
	}
	return err
}

// ask returns the hardware address of another machine that has the address target, or nil after so many tries.
func (s *arpSocket) ask(from, target netip.Addr, tries int) (net.HardwareAddr, error) {
	for range tries {
		if err := s.request(from, target); err != nil {
			return nil, err
		}
		if owner := s.awaitAnswer(target); owner != nil {
			return owner, nil
		}
	}
	return nil, nil
}

// awaitAnswer returns the first other machine that sends ARP from an address, or nil after answerTime.
// It reads all that has come in that time, also if the process has had to wait for a CPU.
func (s *arpSocket) awaitAnswer(address netip.Addr) net.HardwareAddr {
	const mostAfterEnd = 4096 // so that a flood of ARP cannot hold the hook
	end := time.Now().Add(answerTime)
	data := make([]byte, 128)
	for readAfterEnd := 0; readAfterEnd < mostAfterEnd; {
		left := time.Until(end)
		if left > 0 {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.socket), Events: unix.POLLIN}}, int(left.Milliseconds())+1) // the read tells what has come
		} else {
			readAfterEnd++
		}
		n, err := unix.Read(s.socket, data)
		if err != nil && left <= 0 {
			break
		}
		var packet arp.Packet
		isARP := err == nil && packet.UnmarshalBinary(data[:n]) == nil
		if isARP && packet.SenderIP == address && !bytes.Equal(packet.SenderHardwareAddr, s.own) {
			return packet.SenderHardwareAddr
		}
	}
	return nil
}
