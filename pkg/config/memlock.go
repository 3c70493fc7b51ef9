package config

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Unlimited is memlock: "unlimited".
const Unlimited = math.MaxUint64

// sizePattern matches a number and a unit, in lower case. The unit is required,
// since a bare number is bytes to Kubernetes, and KiB to ulimit.
var sizePattern = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?) *([kmgt]i?)b?$`)

var bytesPerUnit = map[string]float64{
	"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

// memlock reads a pool's limit on locked memory, in bytes.
func (r *report) memlock(f field) uint64 {
	if f.absent() {
		return 0
	}
	text := strings.ToLower(f.scalar())
	if text == "unlimited" || text == "infinity" {
		return Unlimited
	}
	size, ok := parseSize(text)
	if !ok {
		r.wrong(f, `write a size with its unit, such as "64Gi", or "unlimited"`)
	}
	return size
}

// parseSize returns the bytes of a size such as "1.5 gib", rounded down.
//
// A size is not a Kubernetes quantity. resource.ParseQuantity takes no "64gb",
// reads "512m" as half a byte, and rounds up.
func parseSize(text string) (size uint64, ok bool) {
	match := sizePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	number, _ := strconv.ParseFloat(match[1], 64) // the pattern allows only a valid number
	bytes := number * bytesPerUnit[match[2]]
	if bytes < 1 || bytes >= math.MaxInt64 {
		return 0, false
	}
	return uint64(bytes), true
}
