package selector

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// modules gives, for a PCI driver, its RDMA module, and then other names that people use for it.
var modules = map[string][]string{
	"ice": {"irdma"}, "i40e": {"irdma", "i40iw"}, "idpf": {"irdma"}, "bnxt_en": {"bnxt_re"}, "qede": {"qedr"},
	"mlx5_core": {"mlx5_ib", "mlx5"}, "mlx4_core": {"mlx4_ib", "mlx4_en"}, "ionic": {"ionic_rdma"}, "cxgb4": {"iw_cxgb4"},
	"mana": {"mana_ib"},
}

// shown is how many values a reason names.
const shown = 5

func wants(key Key, wanted patterns) string {
	return fmt.Sprintf("%s wants %s", key, wording.JoinFunc(wanted.all, " or ", shown, wording.Quote))
}

// mismatch says what the key wants and what the device has. Its cost does not
// grow with the number of values that are wanted.
func mismatch(key Key, wanted patterns, d rdma.Device) (reason string, mixedUp bool) {
	has := "none"
	if values := key.Values(d); len(values) > 0 {
		has = wording.Join(values, ", ", shown)
	}
	reason = wants(key, wanted) + ", but it has " + has
	if hint := mixUp(key, wanted.exact, d); hint != "" {
		return reason + " (" + hint + ")", true
	}
	return reason, false
}

// mixUp recognises a wanted value that does describe the device, but under another key.
func mixUp(key Key, wanted map[string]bool, d rdma.Device) string {
	for _, module := range modules[d.PCI.Driver] {
		if key == Drivers && wanted[module] {
			return fmt.Sprintf("%s is the RDMA module: write the PCI driver, %q", module, d.PCI.Driver)
		}
	}
	for _, bus := range busNumbers(d.PCI.Address) {
		if key == DeviceIDs && wanted[bus] {
			return fmt.Sprintf("%s is its bus number: write %q, or use pciAddresses with %q", bus, d.PCI.DeviceID, d.PCI.Address)
		}
	}
	for _, other := range []struct {
		key  Key
		what string
	}{
		{RDMADevices, "the RDMA device's name"}, {IfNames, "its interface"}, {PFNames, "its parent's interface"},
		{PCIAddresses, "its PCI address"}, {Vendors, "its vendor"}, {DeviceIDs, "its device ID"}, {BoardIDs, "its board"},
	} {
		for _, value := range other.key.Values(d) {
			if key != Kinds && wanted[value] {
				return fmt.Sprintf("%s is %s: use %s", value, other.what, other.key)
			}
		}
	}
	return ""
}

// busNumbers returns the ways in which people copy the start of 0000:3b:00.0 from lspci.
func busNumbers(address string) []string {
	parts := strings.Split(address, ":")
	if len(parts) != 3 {
		return nil
	}
	return []string{parts[1], "00" + parts[1], parts[1] + parts[2][:2]}
}

// Undriven describes the NICs that ifNames asks for, and that have no RDMA device.
// A glob may catch other NICs by accident, so it counts only if globs is set.
func (m Matcher) Undriven(nics []rdma.NIC, globs bool) []string {
	var messages []string
	for _, nic := range nics {
		wanted := m.include[IfNames]
		i := slices.IndexFunc(nic.Names, func(name string) bool { return wanted.exact[name] || globs && wanted.match(name) })
		if i < 0 || slices.ContainsFunc(nic.Names, m.exclude[IfNames].match) {
			continue
		}
		fix := fmt.Sprintf("does its driver, %s, have an RDMA driver, and is that loaded?", cmp.Or(nic.Driver, "unknown"))
		if known := modules[nic.Driver]; len(known) > 0 {
			fix = fmt.Sprintf(`load its RDMA driver with "modprobe %s", and check that RDMA is enabled in its firmware`, known[0])
		}
		messages = append(messages, fmt.Sprintf("the interface %s has no RDMA device: %s", nic.Names[i], fix))
	}
	return messages
}
