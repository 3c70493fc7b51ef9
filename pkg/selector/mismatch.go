package selector

import (
	"fmt"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// maxShown is how many values a reason names.
const maxShown = 5

// A mismatch describes a key under which a device has none of the wanted values.
type mismatch struct {
	key Key
	// wants and has are the two halves of the reason.
	wants, has string
	// hint is set if a wanted value does describe the device, but under another key.
	hint string
}

// mismatchOf describes why a device does not match a key. Its cost does not grow with
// the number of values that are wanted.
func mismatchOf(key Key, wanted patterns, d rdma.Device) mismatch {
	has := "none"
	if values := key.Values(d); len(values) > 0 {
		has = wording.Join(values, ", ", maxShown)
	}
	return mismatch{
		key:   key,
		wants: fmt.Sprintf("%s wants %s", key, wording.JoinFunc(wanted.all, " or ", maxShown, wording.Quote)),
		has:   has,
		hint:  mixUpHint(key, wanted, d),
	}
}

func (m mismatch) reason() string {
	reason := m.wants + ", but it has " + m.has
	if m.hint != "" {
		reason += " (" + m.hint + ")"
	}
	return reason
}

// group returns the reason without a value that each device has for itself.
func (m mismatch) group() string {
	if m.key.isName() || m.key == PCIAddresses {
		return m.wants
	}
	return m.reason()
}

// mismatchVerdict returns the verdict on a device that does not match one or more keys.
func mismatchVerdict(mismatches []mismatch) Verdict {
	var reasons, groups []string
	mixUp := false
	for _, m := range mismatches {
		reasons = append(reasons, m.reason())
		groups = append(groups, m.group())
		if m.hint != "" {
			mixUp = true
		}
	}
	return Verdict{Reason: strings.Join(reasons, "; "), Group: strings.Join(groups, "; "), MixUp: mixUp}
}

// rdmaModules gives, for a PCI driver, its RDMA module, and then other names that people use for that module.
var rdmaModules = map[string][]string{
	"bnxt_en":   {"bnxt_re"},
	"cxgb4":     {"iw_cxgb4"},
	"i40e":      {"irdma", "i40iw"},
	"ice":       {"irdma"},
	"idpf":      {"irdma"},
	"ionic":     {"ionic_rdma"},
	"mana":      {"mana_ib"},
	"mlx4_core": {"mlx4_ib", "mlx4_en"},
	"mlx5_core": {"mlx5_ib", "mlx5"},
	"qede":      {"qedr"},
}

// confusableKeys are the keys whose values people write under another key.
var confusableKeys = []struct {
	key     Key
	meaning string
}{
	{key: RDMADevices, meaning: "the RDMA device's name"},
	{key: IfNames, meaning: "its interface"},
	{key: PFNames, meaning: "its parent's interface"},
	{key: PCIAddresses, meaning: "its PCI address"},
	{key: Vendors, meaning: "its vendor"},
	{key: DeviceIDs, meaning: "its device ID"},
	{key: BoardIDs, meaning: "its board"},
}

// mixUpHint looks for a wanted value that does describe the device, but not under this key.
// It returns advice on what to write instead, or "".
func mixUpHint(key Key, wanted patterns, d rdma.Device) string {
	switch key {
	case Kinds:
		return "" // the value is a valid kind, even if an interface has the same name
	case Drivers:
		if module, found := wanted.firstExact(rdmaModules[d.PCI.Driver]); found {
			return fmt.Sprintf("%s is the RDMA module: write the PCI driver, %q", module, d.PCI.Driver)
		}
	case DeviceIDs:
		if bus, found := wanted.firstExact(busNumbers(d.PCI.Address)); found {
			return fmt.Sprintf("%s is its bus number: write %q, or use pciAddresses with %q",
				bus, d.PCI.DeviceID, d.PCI.Address)
		}
	}
	for _, other := range confusableKeys {
		if value, found := wanted.firstExact(other.key.Values(d)); found {
			return fmt.Sprintf("%s is %s: use %s", value, other.meaning, other.key)
		}
	}
	return ""
}

// busNumbers returns the parts of a PCI address that people mistake for a device ID when they
// read lspci. For 0000:3b:00.0, those are 3b, 003b and 3b00.
func busNumbers(address string) []string {
	parts := strings.Split(address, ":")
	if len(parts) != 3 {
		return nil
	}
	bus, slot := parts[1], parts[2][:2]
	return []string{bus, "00" + bus, bus + slot}
}
