package selector

import (
	"errors"
	"regexp"
	"strings"
)

// A PCI address is DOMAIN:BUS:SLOT.FUNCTION, such as 0000:3b:00.0.
var (
	// pciAddress matches an exact address, with or without its domain.
	pciAddress = regexp.MustCompile(`^([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	// addressGlob matches hex digits, colons and globs, with at most one dot, before the function number.
	addressGlob = regexp.MustCompile(`^([0-9a-f:*?]|\[[^]]+\])+(\.([0-7*?]|\[[^]]+\])+)?$`)
	// startsWithBus matches a value without a domain. It has one colon, after a bus number. The bus
	// number has two characters, as in 29:*, or is a glob in a value with a function number, as in 2*:00.0.
	startsWithBus = regexp.MustCompile(`^(([0-9a-f?]|\[[^]]+\]){2}:[^:]*|[^*:][^:]?\*:[^:]*\.[^:]*)$`)
	// paddedDomain matches a domain of more than four digits that starts with a zero.
	paddedDomain = regexp.MustCompile(`^0[0-9a-f]{4,7}:`)
)

// normalizeAddress takes a PCI address in the forms that lspci and nvidia-smi print, with or without globs.
func normalizeAddress(value string) (string, error) {
	address := withoutBridges(strings.ToLower(value))
	isAddressGlob := isGlob(address) && addressGlob.MatchString(address)
	if !pciAddress.MatchString(address) && !isAddressGlob {
		return "", errors.New(`write an address such as "0000:3b:00.0", or a glob such as "0000:3b:*"`)
	}
	if startsWithBus.MatchString(address) { // lspci leaves the domain out
		address = "0000:" + address
	}
	for paddedDomain.MatchString(address) { // nvidia-smi prints a domain of eight digits
		address = address[1:]
	}
	return normalizeGlob(address)
}

// withoutBridges returns the last address of a path such as 00:01.0/29:00.0, which "lspci -PP" prints.
// With -D, lspci prints the domain only on the first bridge, so the result takes the domain from there.
func withoutBridges(value string) string {
	addresses := strings.Split(value, "/")
	first, last := addresses[0], addresses[len(addresses)-1]
	firstHasDomain := strings.Count(first, ":") == 2
	lastHasNoDomain := strings.Count(last, ":") == 1
	if firstHasDomain && lastHasNoDomain {
		domain, _, _ := strings.Cut(first, ":")
		return domain + ":" + last
	}
	return last
}
