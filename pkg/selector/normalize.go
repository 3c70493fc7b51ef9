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

// Normalize returns a value from a config in the form that devices use.
// If the value can never match, the error says what to write instead.
func (k Key) Normalize(value string) (string, error) {
	value = strings.TrimSpace(value)
	if err := checkCharacters(value); err != nil {
		return "", err
	}
	switch k {
	case Vendors, DeviceIDs:
		return normalizeID(value)
	case LinkTypes:
		return normalizeLinkType(value)
	case NUMANodes:
		return normalizeNUMANode(value)
	case Kinds:
		return normalizeKind(value)
	case PCIAddresses:
		return normalizeAddress(value)
	case RDMADevices:
		return normalizeDeviceName(value)
	default:
		return normalizeName(value)
	}
}

// checkCharacters finds the mistakes that are wrong under every key.
func checkCharacters(value string) error {
	switch {
	case value == "":
		return errors.New("it is empty: remove it")
	case strings.ContainsFunc(value, isInvisible):
		return errors.New("it has an invisible character: type it again, and do not paste it")
	case strings.ContainsFunc(value, isQuote):
		return errors.New("it has quotes of its own: remove them")
	case strings.Contains(value, ","):
		return errors.New(`write each value in its own quotes, as ["a", "b"]`)
	}
	return nil
}

func isInvisible(r rune) bool {
	if unicode.IsSpace(r) {
		return false // a tab is a control character too, but spaces have a message of their own
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func isQuote(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) }

var hexID = regexp.MustCompile(`^[0-9a-f]{4}$`)

func normalizeID(value string) (string, error) {
	id := strings.TrimPrefix(strings.ToLower(value), "0x")
	if !hexID.MatchString(id) {
		return "", errors.New(`write four hex digits, as "lspci -nn" shows them in [15b3:1021]: ` +
			`vendor first, then device ID`)
	}
	return id, nil
}

func normalizeLinkType(value string) (string, error) {
	switch strings.ToLower(value) {
	case "infiniband", "ib":
		return string(rdma.InfiniBand), nil
	case "ether", "ethernet", "eth", "roce":
		return string(rdma.Ethernet), nil
	}
	return "", errors.New(`write "infiniband" or "ether"`)
}

func normalizeNUMANode(value string) (string, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return "", errors.New("write a NUMA node's number, from 0 up")
	}
	return strconv.Itoa(n), nil
}

func normalizeKind(value string) (string, error) {
	kinds := []rdma.Kind{rdma.PF, rdma.VF, rdma.SF, rdma.Software, rdma.Management, rdma.Accelerator}
	kind := strings.ToLower(value)
	if !slices.Contains(kinds, rdma.Kind(kind)) {
		return "", errors.New(`write "pf", "vf", "sf", "software", "management" or "accelerator"`)
	}
	return kind, nil
}

// normalizeDeviceName refuses the form mlx5_0:1, in which NCCL and UCX name a port.
func normalizeDeviceName(value string) (string, error) {
	if device, _, hasPort := strings.Cut(value, ":"); hasPort {
		return "", fmt.Errorf("leave the port out, and write %s", wording.Quote(device))
	}
	return normalizeName(value)
}

// normalizeName takes the name of a device, an interface, a driver or a board, with or without globs.
func normalizeName(value string) (string, error) {
	const longest = 127 // the kernel's limit for an interface's alternative name
	switch {
	case strings.ContainsFunc(value, unicode.IsSpace):
		return "", errors.New(`a name has no spaces: write each value in its own quotes, as ["a", "b"]`)
	case strings.Contains(value, "/"):
		return "", errors.New("write the name alone, without a path")
	case len(value) > longest && !isGlob(value):
		return "", errors.New("no name is that long")
	}
	return normalizeGlob(value)
}

func normalizeGlob(pattern string) (string, error) {
	pattern = strings.ReplaceAll(pattern, "[!", "[^") // the shell writes [!a], and path.Match needs [^a]
	if _, err := path.Match(pattern, ""); err != nil {
		return "", errors.New(`it is not a valid glob: use *, ? and closed ranges such as [0-3]`)
	}
	return pattern, nil
}
