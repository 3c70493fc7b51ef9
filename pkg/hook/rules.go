package hook

// This file reads and writes the routing rules of the thread's namespace.

import (
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// listRules returns the rules that the hook has added.
func listRules() ([]rule, error) {
	list, err := netlink.RuleList(netlink.FAMILY_ALL)
	var rules []rule
	for _, found := range list {
		r := rule{
			priority: found.Priority,
			from:     prefixOf(found.Src),
			to:       prefixOf(found.Dst),
			protocol: uint8(found.IPProto),
			table:    found.Table,
		}
		if found.Family == unix.AF_INET6 && found.Src == nil {
			r.from = anyIPv6Source
		}
		if r.isFromHook() {
			rules = append(rules, r)
		}
	}
	return rules, ignoreInterruption(err)
}

// addRules leaves out those that are there already.
func addRules(rules []rule) error {
	for _, r := range rules {
		err := r.send(unix.RTM_NEWRULE, unix.NLM_F_CREATE|unix.NLM_F_EXCL)
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return nil
}

func deleteRule(r rule) error { return r.send(unix.RTM_DELRULE, 0) }

// send makes the request itself. netlink.RuleAdd gives the protocol four bytes
// in place of one, and the kernel would log a warning at the start of each pod.
func (r rule) send(command, flags int) error {
	header := &nl.RtMsg{RtMsg: unix.RtMsg{Family: unix.AF_INET, Type: unix.FR_ACT_TO_TBL}}
	attributes := []*nl.RtAttr{
		nl.NewRtAttr(unix.FRA_PRIORITY, nl.Uint32Attr(uint32(r.priority))),
		nl.NewRtAttr(unix.FRA_TABLE, nl.Uint32Attr(uint32(r.table))),
		nl.NewRtAttr(unix.FRA_IP_PROTO, nl.Uint8Attr(r.protocol)),
	}
	if r.from.Addr().Is6() {
		header.Family = unix.AF_INET6
	}
	if r.from.Bits() > 0 {
		header.Src_len = uint8(r.from.Bits())
		attributes = append(attributes, nl.NewRtAttr(unix.FRA_SRC, r.from.Addr().AsSlice()))
	}
	if r.to.IsValid() {
		header.Dst_len = uint8(r.to.Bits())
		attributes = append(attributes, nl.NewRtAttr(unix.FRA_DST, r.to.Addr().AsSlice()))
	}
	switch r.priority {
	case closeTCP:
		header.Type = unix.FR_ACT_PROHIBIT
	case toNode, skipRails:
		header.Type = unix.FR_ACT_GOTO
		attributes = append(attributes, nl.NewRtAttr(unix.FRA_GOTO, nl.Uint32Attr(afterRails)))
	case toOtherNetwork:
		attributes = append(attributes, nl.NewRtAttr(unix.FRA_SUPPRESS_PREFIXLEN, nl.Uint32Attr(uint32(r.to.Bits()-1))))
	case forRDMA, beforeAnyGateway: // they ignore a default route
		attributes = append(attributes, nl.NewRtAttr(unix.FRA_SUPPRESS_PREFIXLEN, nl.Uint32Attr(0)))
	case afterRails:
		header.Type = unix.FR_ACT_NOP
	}
	if r.from.Addr().Is6() && slices.Contains([]int{toPods, forRDMA, throughGateway}, r.priority) {
		header.Flags = unix.FIB_RULE_FIND_SADDR // also match a lookup that has no source address yet
	}

	request := nl.NewNetlinkRequest(command, flags|unix.NLM_F_ACK)
	request.AddData(header)
	for _, attribute := range attributes {
		request.AddData(attribute)
	}
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

// prefixOf returns zero for nil.
func prefixOf(n *net.IPNet) netip.Prefix {
	prefix, _ := netip.ParsePrefix(n.String())
	return prefix
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}
