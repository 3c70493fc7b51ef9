package check

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// chooseGIDs returns the variables that make a library take the right GID on each of these ports.
// If the job has its own settings for the GID, it only checks those.
func chooseGIDs(preset string, settings map[string]string, ports []*port) (variables map[string]string, findings []Finding) {
	roce := only(ports, (*port).hasGID)
	if len(roce) == 0 {
		return nil, nil
	}
	if names := libraries[preset].gidSettingsIn(settings); len(names) > 0 {
		for _, name := range names {
			findings = append(findings, checkGIDSetting(name, settings[name], roce)...)
		}
		return nil, findings
	}

	library := config.Libraries[preset]
	if index := commonGIDIndex(ports); index != NoGID {
		return map[string]string{library.GIDIndex: strconv.Itoa(index)}, nil
	}
	// Left alone, a library takes an IPv4 GID or a link-local one. Neither can reach an IPv6 address.
	ipv6 := ownIPv6Addresses(roce)
	if ipv6 != nil && library.GIDSubnets != "" {
		return map[string]string{library.GIDSubnets: strings.Join(ipv6, ",")}, nil
	}
	if ipv6 != nil && library.GIDFamily != "" {
		variables = map[string]string{library.GIDFamily: "AF_INET6"}
	}
	if slices.ContainsFunc(roce, (*port).hasForeignGID) {
		findings = append(findings, warningf("the pod's GIDs do not have the same index on all ports, so %s is not set, "+
			"and the library may take the address of the node or of another pod: "+
			"give the pod one interface on each rail, in the same order as other pods, or use hostNetwork",
			library.GIDIndex))
	}
	return variables, findings
}

// ownIPv6Addresses returns the best address of each port as a subnet, or nil unless each is a global IPv6 address of the pod.
func ownIPv6Addresses(ports []*port) []string {
	var addresses []string
	for _, p := range ports {
		best := p.bestGID()
		if !best.own || !best.Address.Is6() || best.Address.IsLinkLocalUnicast() {
			return nil
		}
		addresses = append(addresses, best.Address.String()+"/128")
	}
	return addresses
}

// commonGIDIndex returns an index at which every port has one of its best GIDs, or NoGID.
// A library takes one index for all of its ports.
func commonGIDIndex(ports []*port) int {
	for _, candidate := range ports[0].gids {
		suited := only(ports, func(p *port) bool { return p.hasBestGIDAt(candidate.Index) })
		if len(suited) == len(ports) {
			return candidate.Index
		}
	}
	return NoGID
}

// hasBestGIDAt reports whether the GID at an index is as good as the port's best.
func (p *port) hasBestGIDAt(index int) bool {
	return slices.ContainsFunc(p.gids, func(g gid) bool { return g.Index == index && g.rank() == p.bestGID().rank() })
}

// checkGIDSetting warns of each port on which a setting of the job picks no GID, or a GID that is not the pod's own.
func checkGIDSetting(name, value string, ports []*port) []Finding {
	picks := gidFilter(name, strings.TrimSpace(value))
	if picks == nil {
		return nil
	}
	var findings []Finding
	for _, p := range ports {
		picked := only(p.gids, picks)
		switch {
		case len(picked) == 0:
			findings = append(findings, warningf(
				"%s=%s picks no GID of %s, so the job cannot connect there: remove that setting, so that exec can choose %s",
				name, value, p.name(), p.bestGID()))
		case !picked[0].own && !p.borrowsGID():
			findings = append(findings, warningf(
				"%s=%s picks an address on %s that is not this pod's: remove that setting, so that exec can choose %s",
				name, value, p.name(), p.bestGID()))
		}
	}
	return findings
}

// gidFilter returns a function that tells whether a setting allows a GID.
// It returns nil for a value that leaves the choice to the library, or that it does not understand.
func gidFilter(name, value string) func(gid) bool {
	number, err := strconv.Atoi(value)
	isNumber := err == nil
	switch {
	case strings.HasSuffix(name, "_INDEX") && isNumber && number >= 0:
		return func(g gid) bool { return g.Index == number }
	case strings.HasSuffix(name, "_VERSION_NUM") && isNumber:
		wantsV2 := number == 2
		return func(g gid) bool { return g.isV2() == wantsV2 }
	case value == "AF_INET":
		return func(g gid) bool { return g.Address.Is4() }
	case value == "AF_INET6":
		return func(g gid) bool { return !g.Address.Is4() }
	}
	return subnetFilter(value)
}

// subnetFilter is gidFilter for a list of subnets. With "^" before it, the list allows all other addresses.
func subnetFilter(value string) func(gid) bool {
	entries, negated := strings.CutPrefix(value, "^")
	var subnets []netip.Prefix
	for entry := range strings.SplitSeq(entries, ",") {
		subnet, err := netip.ParsePrefix(entry)
		if err != nil {
			return nil
		}
		subnets = append(subnets, subnet)
	}
	return func(g gid) bool {
		isListed := slices.ContainsFunc(subnets, func(s netip.Prefix) bool { return s.Contains(g.Address) })
		return isListed != negated
	}
}
