package selector

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// pciDrivers gives, for an RDMA module, the PCI driver that people mean by it.
var pciDrivers = map[string][]string{
	"irdma": {"ice", "i40e", "idpf"}, "i40iw": {"i40e"}, "bnxt_re": {"bnxt_en"}, "qedr": {"qede"},
	"mlx5_ib": {"mlx5_core"}, "mlx5": {"mlx5_core"}, "mlx4_ib": {"mlx4_core"}, "mlx4_en": {"mlx4_core"},
}

// mismatch says what the key wants and what the device has.
func mismatch(key Key, wanted []string, d rdma.Device) (reason string, mixedUp bool) {
	const shown = 5
	has := "none"
	if values := key.values(d); len(values) > 0 {
		has = brief.Join(values, ", ", shown)
	}
	quoted := make([]string, len(wanted))
	for i, value := range wanted {
		quoted[i] = strconv.Quote(value)
	}
	reason = fmt.Sprintf("%s wants %s, but it has %s", key, brief.Join(quoted, " or ", shown), has)
	for _, value := range wanted {
		if hint := mixUp(key, value, d); hint != "" {
			return reason + " (" + hint + ")", true
		}
	}
	return reason, false
}

// mixUp recognises a value that does describe the device, but under another key.
func mixUp(key Key, value string, d rdma.Device) string {
	if key == Drivers && slices.Contains(pciDrivers[value], d.PCI.Driver) {
		return fmt.Sprintf("%s is the RDMA module: write the PCI driver, %q", value, d.PCI.Driver)
	}
	if key == DeviceIDs && isBusNumber(value, d.PCI.Address) {
		return fmt.Sprintf("%s is its bus number: write %q, or use pciAddresses with %q", value, d.PCI.DeviceID, d.PCI.Address)
	}
	for _, other := range []struct {
		key  Key
		what string
	}{
		{RDMADevices, "the RDMA device's name"}, {IfNames, "its interface"}, {PFNames, "its parent's interface"},
		{PCIAddresses, "its PCI address"}, {Vendors, "its vendor"}, {DeviceIDs, "its device ID"},
	} {
		if key != Kinds && slices.Contains(other.key.values(d), value) {
			return fmt.Sprintf("%s is %s: use %s", value, other.what, other.key)
		}
	}
	return ""
}

// isBusNumber reports whether value is how 0000:3b:00.0 starts in lspci: 3b00 or 3b.
func isBusNumber(value, address string) bool {
	parts := strings.Split(address, ":")
	return len(parts) == 3 && (value == parts[1] || value == "00"+parts[1] || value == parts[1]+parts[2][:2])
}
