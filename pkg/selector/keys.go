package selector

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Key names one selector in a config.
type Key string

// The selectors.
const (
	Vendors      Key = "vendors"
	DeviceIDs    Key = "deviceIDs"
	Drivers      Key = "drivers"
	IfNames      Key = "ifNames"
	LinkTypes    Key = "linkTypes"
	RDMADevices  Key = "rdmaDevices"
	PCIAddresses Key = "pciAddresses"
	PFNames      Key = "pfNames"
	NUMANodes    Key = "numaNodes"
	Kinds        Key = "kinds"
	BoardIDs     Key = "boardIDs"
)

// Keys returns every selector, in the order in which reasons name them.
func Keys() []Key {
	return []Key{Vendors, DeviceIDs, Drivers, IfNames, LinkTypes, RDMADevices, PCIAddresses, PFNames, NUMANodes, Kinds, BoardIDs}
}

// isName reports whether the key's values can leave a device that stays.
func (k Key) isName() bool { return k == IfNames || k == PFNames || k == RDMADevices }

// Values returns what the device has under this key.
func (k Key) Values(d rdma.Device) []string {
	var values []string
	add := func(more ...string) {
		for _, v := range more {
			if v != "" && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
	}
	switch k {
	case Vendors:
		add(d.PCI.Vendor)
	case DeviceIDs:
		add(d.PCI.DeviceID)
	case Drivers:
		add(d.PCI.Driver)
	case IfNames:
		for _, n := range d.Netdevs {
			if n.Role != rdma.Representor {
				add(n.Name)
				add(n.AltNames...)
			}
		}
	case LinkTypes:
		for _, p := range d.Ports {
			add(string(p.LinkLayer))
		}
	case RDMADevices:
		add(d.Name)
	case PCIAddresses:
		add(d.PCI.Address)
	case PFNames:
		add(d.PFNames...)
	case NUMANodes:
		if d.NUMANode >= 0 {
			add(strconv.Itoa(d.NUMANode))
		}
	case Kinds:
		add(string(d.Kind))
	case BoardIDs:
		add(d.BoardID)
	}
	return values
}

var (
	hexID = regexp.MustCompile(`^[0-9a-f]{4}$`)
	// startsWithBus has one colon, after a bus number: two characters, or a glob with a function number.
	startsWithBus = regexp.MustCompile(`^(([0-9a-f?]|\[[^]]+\]){2}:[^:]*|[^*:][^:]?\*:[^:]*\.[^:]*)$`)
	// addressGlob has hex digits, colons and globs, and at most one dot, before the function number.
	addressGlob  = regexp.MustCompile(`^([0-9a-f:*?]|\[[^]]+\])+(\.([0-7*?]|\[[^]]+\])+)?$`)
	paddedDomain = regexp.MustCompile(`^0[0-9a-f]{4,7}:`)
	pciAddress   = regexp.MustCompile(`^([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
)

// Normalize returns a value as devices spell it, or says what to write in place of one that can never match.
func (k Key) Normalize(value string) (string, error) {
	value = strings.TrimSpace(value)
	lower := strings.ToLower(value)
	switch {
	case value == "":
		return "", errors.New("it is empty: remove it")
	case strings.ContainsFunc(value, isInvisible):
		return "", errors.New("it has an invisible character: type it again, and do not paste it")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) }):
		return "", errors.New("it has quotes of its own: remove them")
	case strings.Contains(value, ","):
		return "", errors.New(`write each value in its own quotes, as ["a", "b"]`)
	}
	if device, _, hasPort := strings.Cut(value, ":"); k == RDMADevices && hasPort {
		return "", fmt.Errorf("leave the port out, and write %s", wording.Quote(device))
	}
	switch k {
	case Vendors, DeviceIDs:
		if id := strings.TrimPrefix(lower, "0x"); hexID.MatchString(id) {
			return id, nil
		}
		return "", errors.New(`write four hex digits, as "lspci -nn" shows them in [15b3:1021]: vendor first, then device ID`)
	case LinkTypes:
		return linkType(lower)
	case NUMANodes:
		if n, err := strconv.Atoi(value); err == nil && n >= 0 {
			return strconv.Itoa(n), nil
		}
		return "", errors.New("write a NUMA node's number, from 0 up")
	case Kinds:
		if slices.Contains([]rdma.Kind{rdma.PF, rdma.VF, rdma.SF, rdma.Software, rdma.Management, rdma.Accelerator}, rdma.Kind(lower)) {
			return lower, nil
		}
		return "", errors.New(`write "pf", "vf", "sf", "software", "management" or "accelerator"`)
	case PCIAddresses:
		return address(lower)
	default:
		return name(value)
	}
}

func isInvisible(r rune) bool {
	return !unicode.IsSpace(r) && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func linkType(value string) (string, error) {
	switch value {
	case "infiniband", "ib":
		return string(rdma.InfiniBand), nil
	case "ether", "ethernet", "eth", "roce":
		return string(rdma.Ethernet), nil
	}
	return "", errors.New(`write "infiniband" or "ether"`)
}

// address takes the forms that lspci and nvidia-smi print, with or without globs.
func address(value string) (string, error) {
	if path := strings.Split(value, "/"); len(path) > 1 { // lspci -PP puts the bridges first, and with -D the domain only on the first
		value = path[len(path)-1]
		if strings.Count(path[0], ":") == 2 && strings.Count(value, ":") == 1 {
			value = path[0][:strings.IndexByte(path[0], ':')+1] + value
		}
	}
	if !pciAddress.MatchString(value) && (!isGlob(value) || !addressGlob.MatchString(value)) {
		return "", errors.New(`write an address such as "0000:3b:00.0", or a glob such as "0000:3b:*"`)
	}
	if startsWithBus.MatchString(value) { // lspci leaves the domain out
		value = "0000:" + value
	}
	for strings.IndexByte(value, ':') > 4 && paddedDomain.MatchString(value) { // nvidia-smi pads it
		value = value[1:]
	}
	return glob(value)
}

func isGlob(value string) bool { return strings.ContainsAny(value, `*?[\`) }

// name takes what can name a device, an interface, a driver or a board, with or without globs.
func name(value string) (string, error) {
	const longest = 127 // of an interface's alternative name
	switch {
	case strings.ContainsFunc(value, unicode.IsSpace):
		return "", errors.New(`a name has no spaces: write each value in its own quotes, as ["a", "b"]`)
	case strings.Contains(value, "/"):
		return "", errors.New("write the name alone, without a path")
	case len(value) > longest && !isGlob(value):
		return "", errors.New("no name is that long")
	}
	return glob(value)
}

func glob(pattern string) (string, error) {
	pattern = strings.ReplaceAll(pattern, "[!", "[^") // as the shell spells it
	if _, err := path.Match(pattern, ""); err != nil {
		return "", errors.New(`it is no valid glob: use *, ? and closed ranges such as [0-3]`)
	}
	return pattern, nil
}
